// The process that serves one connection. It is confined before it reads a byte from the client.
// Its deadlines are its alarm, which kills it: they hold wherever it may be stuck.
#pragma once

#include "userspace/base/job.h"

namespace wideprof::http {

// The request is a ConnectionOrder, and the files are the client's socket and the channel.
void ServeConnection(JobContext& job);

// The request is a ConnectionOrder. Replies with what is wrong with its credentials, if anything.
void TryCredentials(JobContext& job);

}  // namespace wideprof::http
