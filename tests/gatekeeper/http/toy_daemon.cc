#include "tests/gatekeeper/http/toy_daemon.h"

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <list>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"

namespace wideprof::http {
namespace {

constexpr char kMakeCertificates[] = R"sh(
  new='openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
  for name in ca other_ca; do $new -x509 -subj /CN=$name -keyout $name.key -out $name.pem; done
  sign() {
    $new -subj /O=Test/CN=$1 -keyout $1.key -addext subjectAltName=IP:127.0.0.1 \
      -addext extendedKeyUsage=$4 |
      openssl x509 -req -CA $2.pem -CAkey $2.key -days $3 -copy_extensions copy -out $1.pem
  }
  sign server ca 1 serverAuth; sign renewed other_ca 1 serverAuth; sign alice ca 1 clientAuth
  sign stranger other_ca 1 clientAuth; sign expired ca -1 clientAuth
  sign server_only ca 1 serverAuth)sh";

void WriteFromJob(JobContext& job) {
  job.Confine();
  ResponseWriter writer(std::move(job.files()[0]));
  writer.Begin(200, {});
  writer.Write(std::string(3'000'000, 'j'));
  if (job.request() == "/job") writer.End();
}

class Routes {
 public:
  Routes(JobRunner& runner, ServerConfig config) : runner_(runner), config_(std::move(config)) {}

  void Serve(int ready) {
    if (!server_.Listen(config_).ok()) return;
    const int ports[] = {0, server_.port(Door::kRemote), server_.port(Door::kMetrics)};
    WriteAll(ready, {reinterpret_cast<const char*>(ports), sizeof ports}).IgnoreError();
    for (;; ++counts_["turns"]) loop_->RunOnce(INT64_MAX);
  }

 private:
  static absl::StatusOr<Peer> Identify(int socket, Door door) {
    if (door != Door::kLocal) return Peer{.context = 0};
    ucred peer{};
    socklen_t size = sizeof peer;
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return Peer{peer.pid, absl::StrCat(peer.pid)};
  }

  void Handle(const Request& request, Exchange exchange) {
    absl::string_view path = request.call.path;
    if (absl::ConsumePrefix(&path, "/count/")) {
      counts_["others"] = static_cast<int>(server_.open_connections()) - 1;
      exchange.Respond({.body = absl::StrCat(counts_[std::string(path)])});
    } else if (path == "/job" || path == "/dying_job") {
      jobs_.push_back(*runner_.Run(WriteFromJob, path, {exchange.Detach().get()}, 10 * kSecondNs));
    } else if (path == "/large" || path == "/cut") {
      exchange.Begin(200, {{"Odd", "a\r\nInjected: b"}});
      exchange.Write(std::string(3'000'000, 'x'));
      if (path == "/large") exchange.End();
    } else if (path == "/hold" || path == "/flood") {
      Hold(std::move(exchange), path == "/flood");
    } else if (path == "/limit") {
      exchange.Respond(api::ToResponse(absl::ResourceExhaustedError("too much"), 61 * kSecondNs));
    } else if (path == "/reload") {
      config_.tls.certificate = *ReadFile(request.call.query.at(0).second);
      config_.tls.key = *ReadFile(request.call.query.at(1).second);
      exchange.Respond({.body = std::string(server_.Listen(config_).message())});
    } else if (path != "/drop") {
      exchange.Respond({.body = absl::StrJoin(
                            {request.call.method, request.call.path,
                             absl::StrJoin(request.call.query, ";", absl::PairFormatter(":")),
                             request.address, request.bearer_token, request.certificate_subject},
                            "|")});
    }
  }

  void Hold(Exchange exchange, bool floods) {
    ++counts_["held"];
    const auto held = held_.insert(held_.end(), std::move(exchange));
    held->Begin(200, {});
    for (int megabytes = 0; floods && megabytes < 100; ++megabytes)
      held->Write(std::string(1 << 20, 'f'));
    held->OnVanished([this, held] {
      ++counts_["vanished"];
      held_.erase(held);
    });
  }

  JobRunner& runner_;
  ServerConfig config_;
  std::unique_ptr<EventLoop> loop_ = *EventLoop::Create();
  Server server_{*loop_, runner_, Identify, [this](const Request& request, Exchange exchange) {
                   Handle(request, std::move(exchange));
                 }};
  std::list<Exchange> held_;
  std::vector<Job> jobs_;
  std::map<std::string, int> counts_;
};

}  // namespace

ShellResult Shell(const std::string& command) {
  FILE* pipe = popen(absl::StrCat("exec 2>&1\n", command).c_str(), "r");
  std::string output = *ReadAll(fileno(pipe), SIZE_MAX);
  const int status = pclose(pipe);
  return {WEXITSTATUS(status), std::move(output)};
}

ToyDaemon::ToyDaemon(bool with_tls, Deadlines deadlines) {
  std::string name = testing::TempDir() + "toy-XXXXXX";
  folder_ = mkdtemp(name.data());
  if (with_tls) {
    EXPECT_EQ(Shell(absl::StrCat("set -e; cd ", name, kMakeCertificates)).status, 0);
  }
  auto ends = *SocketPair(SOCK_STREAM);
  pid_ = fork();
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const auto runner = *JobRunner::Start();
    if (chdir(name.c_str()) != 0) _exit(1);
    ServerConfig config = {
        .socket_path = path("socket"), .metrics_address = "127.0.0.1:0", .deadlines = deadlines};
    if (with_tls) {
      config.remote_address = "127.0.0.1:0";
      config.tls = {*ReadFile("server.pem"), *ReadFile("server.key"), *ReadFile("ca.pem")};
    }
    Routes(*runner, config).Serve(ends.second.get());
    _exit(1);
  }
  ends.second.Reset();
  EXPECT_EQ(read(ends.first.get(), ports_, sizeof ports_), sizeof ports_);
}

ToyDaemon::~ToyDaemon() {
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
  std::filesystem::remove_all(folder_);
}

std::string ToyDaemon::remote_url() const {
  return absl::StrCat("https://127.0.0.1:", port(Door::kRemote));
}

ShellResult ToyDaemon::Curl(const std::string& target, const std::string& flags) const {
  return Shell(absl::StrCat("cd ", folder_.string(), " && curl -q -s --noproxy '*' -m 5 ", flags,
                            target[0] == '/' ? " --unix-socket socket 'http://localhost" : " '",
                            target, "'"));
}

bool ToyDaemon::AwaitCount(const std::string& name, int expected) const {
  for (const int64_t end_ns = MonotonicNs() + 2 * kSecondNs; MonotonicNs() < end_ns;
       usleep(10'000)) {
    if (Curl("/count/" + name).output == absl::StrCat(expected)) return true;
  }
  return false;
}

Fd ToyDaemon::Connect(absl::string_view bytes, Door door, const char* source) const {
  Fd fd(socket(door == Door::kLocal ? AF_UNIX : AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (door == Door::kLocal) {
    sockaddr_un address = {AF_UNIX};
    path("socket").copy(address.sun_path, sizeof address.sun_path - 1);
    EXPECT_EQ(connect(fd.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
  } else {
    sockaddr_in address = {AF_INET, 0, {inet_addr(source)}};
    EXPECT_EQ(bind(fd.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
    address = {AF_INET, htons(port(door)), {inet_addr("127.0.0.1")}};
    EXPECT_EQ(connect(fd.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
  }
  const timeval patience = {.tv_sec = 5};
  setsockopt(fd.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  send(fd.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  return fd;
}

}  // namespace wideprof::http
