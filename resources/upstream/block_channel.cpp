#include "upstream/block_channel.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <system_error>

namespace millpond::detail {
namespace {

constexpr std::uint64_t signature = 0x31'6b'6c'62'2d'70'6d'00;  // "mp-blk1"

struct wire_part {
  std::uint64_t signature;
  std::uint64_t block_begin;
  std::uint64_t block_bytes;
  std::uint64_t mapped_bytes;
  std::uint64_t begin;
  std::uint64_t bytes;
  std::uint64_t has_file;
  export_token token;
};

/// A message with room for one descriptor.
class envelope {
 public:
  explicit envelope(wire_part& part) : content_{&part, sizeof part} {
    header.msg_iov = &content_;
    header.msg_iovlen = 1;
    header.msg_control = control_.data();
    header.msg_controllen = control_.size();
  }

  void attach(int file) {
    if (file < 0) {
      header.msg_controllen = 0;
      return;
    }
    cmsghdr* const entry = CMSG_FIRSTHDR(&header);
    entry->cmsg_len = CMSG_LEN(sizeof file);
    entry->cmsg_level = SOL_SOCKET;
    entry->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(entry), &file, sizeof file);
  }

  [[nodiscard]] int attached() const {
    int file = -1;
    cmsghdr const* const entry = CMSG_FIRSTHDR(&header);
    if (entry != nullptr && entry->cmsg_type == SCM_RIGHTS &&
        entry->cmsg_len >= CMSG_LEN(sizeof file)) {
      std::memcpy(&file, CMSG_DATA(entry), sizeof file);
    }
    return file;
  }

  msghdr header{};

 private:
  iovec content_;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control_{};
};

}  // namespace

owned_file::~owned_file() {
  if (file_ >= 0) close(file_);
}

void send_part(int socket, block_part const& part) {
  exported_memory const& memory = part.memory;
  wire_part wire{signature,    part.block_begin, part.block_bytes,           part.mapped_bytes,
                 memory.begin, memory.bytes,     memory.file >= 0 ? 1U : 0U, memory.token};
  envelope message{wire};
  message.attach(memory.file);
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
  int const file = message.attached();
  auto const refuse = [file](char const* cause) {
    owned_file const dropped{file};
    return std::runtime_error{std::string{"receiving a block: "} + cause};
  };
  if (length == 0) throw refuse("the other end closed the socket");
  if (length != sizeof wire || wire.signature != signature) {
    throw refuse("the other end sent something else");
  }
  if ((wire.has_file != 0) != (file >= 0)) {
    throw refuse(
        "its file descriptor was lost: use a Unix socket, and keep below the limit of open files");
  }
  return {wire.block_begin,
          wire.block_bytes,
          wire.mapped_bytes,
          {wire.begin, wire.bytes, wire.token, file}};
}

}  // namespace millpond::detail
