#include "userspace/fleet/insight/code_kinds.h"

#include <algorithm>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "userspace/analysis/frame_keys.h"
#include "userspace/base/text.h"

namespace wideprof::fleet {
namespace {

// Names with spaces between. One that ends in "*" is the start of a name, and "~" is a space.
class Names {
 public:
  explicit Names(absl::string_view list) {
    for (const absl::string_view word : absl::StrSplit(list, ' ', absl::SkipEmpty())) {
      std::ranges::replace(of_initial_[word[0] & 0x7f].emplace_back(word), '~', ' ');
    }
  }

  bool Has(absl::string_view name) const {
    if (name.empty()) return false;
    return std::ranges::any_of(of_initial_[name[0] & 0x7f], [&](absl::string_view word) {
      return absl::ConsumeSuffix(&word, "*") ? absl::StartsWith(name, word) : name == word;
    });
  }

 private:
  std::array<std::vector<std::string>, 128> of_initial_;
};

struct Rule {
  Names functions;  // as PlainName gives them
  Names binaries;
};

// In the order of CodeKind.
const std::array<Rule, 6>& Rules() {
  static const std::array<Rule, 6> rules = {{
      {Names("malloc calloc realloc reallocarray free cfree memalign posix_memalign aligned_alloc "
             "valloc int_malloc int_free* int_realloc int_memalign malloc_consolidate sysmalloc "
             "unlink_chunk tcache_* operator~new* operator~delete* tcmalloc::* tc_malloc* tc_free* "
             "tc_new* tc_delete* tc_calloc tc_realloc je_* rjem_* mallocx rallocx sdallocx "
             "mi_malloc* "
             "mi_free* mi_zalloc* mi_realloc* rust_alloc* rust_dealloc rust_realloc "
             "runtime.mallocgc* runtime.newobject runtime.gcBgMarkWorker* runtime.gcDrain* "
             "runtime.gcAssistAlloc* runtime.bgsweep runtime.bgscavenge PyObject_Malloc "
             "PyObject_Free PyObject_Realloc pymalloc_*"),
       Names("libjemalloc* libtcmalloc* libmimalloc*")},
      {Names("memmove memmove_* memcpy memcpy_* mempcpy mempcpy_* memset memset_* bzero bcopy "
             "runtime.memmove runtime.memclr* runtime.duffcopy runtime.duffzero"),
       Names("")},
      {Names(
           "XXH* SHA1* SHA2* SHA3* SHA5* sha1_* sha256_* sha512_* MD5* md5_* Keccak* blake2* "
           "blake3* EVP_Digest* crc32* crc64* adler32* CityHash* farmhash::* MurmurHash* siphash* "
           "wyhash* std::_Hash_bytes absl::hash_internal::* absl::crc_internal::* core::hash::* "
           "ahash::* sha2::* hash/* crypto/sha* crypto/md5* crypto/internal/fips140/sha* "
           "github.com/cespare/xxhash* runtime.memhash* runtime.strhash aeshashbody"),
       Names("libxxhash*")},
      {Names("ZSTD* HUF_* FSE_* LZ4* deflate deflate_* inflate inflate_* longest_match "
             "libdeflate_* lzma_* BZ2_* Brotli* snappy::* miniz_oxide::* flate2::* compress/* "
             "github.com/klauspost/compress* github.com/golang/snappy* java.util.zip.*"),
       Names("libz.so* libz-ng* libzstd* liblz4* liblzma* libbz2* libbrotli* libsnappy* "
             "libdeflate*")},
      {Names("google::protobuf::* upb_* protozero::* flatbuffers::* capnp::* msgpack* "
             "apache::thrift::protocol::* nlohmann::* rapidjson::* simdjson::* Json::* cJSON_* "
             "yyjson_* serde::* serde_json::* prost::* bincode::* encoding/json* encoding/gob* "
             "encoding/xml* google.golang.org/protobuf* com.google.protobuf.* "
             "com.fasterxml.jackson.*"),
       Names("libprotobuf* libcapnp-* libjson* libmsgpack* _json.* _pickle.*")},
      {Names("grpc_* grpc::* nghttp2_* apache::thrift::* brpc::* tonic::* hyper::* h2::* "
             "google.golang.org/grpc* net/rpc* net/http* golang.org/x/net/http2* io.grpc.*"),
       Names("libgrpc* libnghttp2* libthrift* libcapnp-rpc*")},
  }};
  return rules;
}

// "__GI___libc_malloc" becomes "malloc", "<serde_json::Value as Clone>::clone" starts with
// "serde_json::", and "absl::lts_20220623::Mutex::Lock()" is "absl::Mutex::Lock".
std::string PlainName(absl::string_view name) {
  while (absl::ConsumePrefix(&name, "_") || absl::ConsumePrefix(&name, "<") ||
         absl::ConsumePrefix(&name, "GI_") || absl::ConsumePrefix(&name, "libc_") ||
         absl::ConsumePrefix(&name, "void ")) {
  }
  name = name.substr(0, name.find_first_of("(@"));
  for (const absl::string_view clone : {".part.", ".isra.", ".constprop.", ".cold", ".abi0"}) {
    name = name.substr(0, name.find(clone));
  }
  if (absl::StartsWith(name, "absl::lts_") || absl::StartsWith(name, "absl::debian")) {
    return absl::StrCat("absl", name.substr(std::min(name.find("::", 6), name.size())));
  }
  return std::string(name);
}

}  // namespace

CodeKind KindOfCode(absl::string_view function, const Binary& binary) {
  if (binary.kind == Binary::Kind::kKernel) return CodeKind::kKernel;
  const std::string name = PlainName(function);
  const std::array<Rule, 6>& rules = Rules();
  for (size_t i = 0; i < rules.size(); ++i) {
    if (rules[i].functions.Has(name)) return static_cast<CodeKind>(i);
  }
  for (size_t i = rules.size(); i-- > 0;) {
    if (rules[i].binaries.Has(BaseName(binary.path))) return static_cast<CodeKind>(i);
  }
  return IsUnnamed(function, binary.path) ? CodeKind::kUnnamed : CodeKind::kOther;
}

bool IsPlumbing(absl::string_view function, const Binary& binary) {
  static const Rule plumbing = {
      Names(
          "pthread_* lll_* futex* gthread_* syscall mmap mmap64 brk sbrk strdup std::* gnu_cxx::* "
          "absl::Mutex* absl::CondVar* absl::synchronization_internal::* absl::base_internal::* "
          "AbslInternal* runtime.* sync.* internal/sync.* alloc::* core::* parking_lot*"),
      Names("libc.so* libc-* libpthread* libstdc++* libc++* ld-*")};
  const CodeKind kind = KindOfCode(function, binary);
  return kind == CodeKind::kKernel || kind == CodeKind::kAllocation || kind == CodeKind::kMemmove ||
         plumbing.functions.Has(PlainName(function)) ||
         plumbing.binaries.Has(BaseName(binary.path));
}

bool IsUnnamed(absl::string_view function, absl::string_view binary) {
  return absl::ConsumeSuffix(&function, "]") &&
         absl::StrCat(function.substr(0, function.rfind("+0x")), "]") == NameOfUnnamed(binary);
}

std::string NameOfUnnamed(absl::string_view binary) {
  return UnnamedLabel({.path = std::string(binary)}, std::nullopt);
}

}  // namespace wideprof::fleet
