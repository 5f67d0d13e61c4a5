# A `///` comment in a header covers the declarations below it, up to a blank line or the next
# comment. Doxygen gives it only to the first, so this repeats it for the others, on their own lines.

function indent(line) { return match(line, /[^ ]/) }

/^ *\/\/\/([^<]|$)/ {
  if (!in_comment) text = ""
  text = text substr($0, indent($0) + 3)
  in_comment = 1
  depth = indent($0)
  first_ended = 0
  print
  next
}

/^[a-z_]+\(.*&&/ { $0 = "/** Deduces from the upstream who can reach the memory. */" $0 }

{
  in_comment = 0
  if (indent($0) < depth) text = ""
  starts = text != "" && first_ended && indent($0) == depth && $0 !~ /^ *(\}|\/\/)|\/\/\/</
  first_ended = $0 ~ /[;}]( *\/\/.*)?$/
  print (starts ? "/**" text " */" : "") $0
}
