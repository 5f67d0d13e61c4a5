#include "upstream/block_channel.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <system_error>

namespace millpond::detail {
namespace {

constexpr std::uint64_t signature = 0x32'6b'6c'62'2d'70'6d'00;  // "mp-blk2"

struct wire_part {
  std::uint64_t signature;
  std::uint64_t block_begin;
  std::uint64_t block_bytes;
  std::uint64_t mapped_bytes;
  std::uint64_t begin;
  std::uint64_t bytes;
  std::uint64_t file_count;
  export_token token;
};

/// A page's descriptor and then a lease's, with -1 for each that is missing.
using file_list = std::array<int, 2>;

std::size_t count_of(file_list const& files) noexcept {
  return static_cast<std::size_t>(std::ranges::find(files, -1) - files.begin());
}

/// A message with room for a `file_list`.
class envelope {
 public:
  explicit envelope(wire_part& part) : content_{&part, sizeof part} {
    header.msg_iov = &content_;
    header.msg_iovlen = 1;
    header.msg_control = control_.data();
    header.msg_controllen = control_.size();
  }

  void attach(file_list const& files) {
    std::size_t const bytes = count_of(files) * sizeof(int);
    if (bytes == 0) {
      header.msg_controllen = 0;
      return;
    }
    cmsghdr* const entry = CMSG_FIRSTHDR(&header);
    entry->cmsg_len = CMSG_LEN(bytes);
    entry->cmsg_level = SOL_SOCKET;
    entry->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(entry), files.data(), bytes);
  }

  [[nodiscard]] file_list attached() const {
    file_list files{-1, -1};
    cmsghdr const* const entry = CMSG_FIRSTHDR(&header);
    if (entry != nullptr && entry->cmsg_type == SCM_RIGHTS) {
      std::memcpy(files.data(), CMSG_DATA(entry),
                  std::min(entry->cmsg_len - CMSG_LEN(0), sizeof files));
    }
    return files;
  }

  msghdr header{};

 private:
  iovec content_;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(file_list))> control_{};
};

}  // namespace

owned_file::~owned_file() {
  if (file_ >= 0) close(file_);
}

void send_part(int socket, block_part const& part) {
  exported_memory const& memory = part.memory;
  file_list const files{memory.file, part.lease};
  wire_part wire{signature,    part.block_begin, part.block_bytes, part.mapped_bytes,
                 memory.begin, memory.bytes,     count_of(files),  memory.token};
  envelope message{wire};
  message.attach(files);
  if (TEMP_FAILURE_RETRY(sendmsg(socket, &message.header, MSG_NOSIGNAL)) < 0) {
    throw std::system_error{errno, std::generic_category(), "sending a block"};
  }
}

block_part receive_part(int socket) {
  wire_part wire{};
  envelope message{wire};
  ssize_t const length =
      TEMP_FAILURE_RETRY(recvmsg(socket, &message.header, MSG_WAITALL | MSG_CMSG_CLOEXEC));
  if (length < 0) throw std::system_error{errno, std::generic_category(), "receiving a block"};
  file_list const files = message.attached();
  auto const refuse = [&files](char const* cause) {
    for (int const each : files) owned_file const dropped{each};
    return std::runtime_error{std::string{"receiving a block: "} + cause};
  };
  if (length == 0) throw refuse("the other end closed the socket");
  if (length != sizeof wire || wire.signature != signature) {
    throw refuse("the other end sent something else");
  }
  if (wire.file_count != count_of(files)) {
    throw refuse(
        "its file descriptor was lost: use a Unix socket, and keep below the limit of open files");
  }
  return {wire.block_begin,
          wire.block_bytes,
          wire.mapped_bytes,
          {wire.begin, wire.bytes, wire.token, files[0]},
          files[1]};
}

}  // namespace millpond::detail
