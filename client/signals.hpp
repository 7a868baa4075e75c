// A signal that ends the client leaves no draft of an output, no temporary file and no compiler behind.
#pragma once

namespace tileroll::client {

/// Call it once, before any other thread starts. It points TMPDIR at a folder that goes when the process ends.
void cleanUpOnSignals();

/// The next Ctrl-C only makes `wasInterrupted` true.
void forgiveOneInterrupt();
bool wasInterrupted();

/// Does not return if a signal is ending the process, whose failures are then no news.
void yieldToSignal();

} // namespace tileroll::client
