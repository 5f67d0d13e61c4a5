#pragma once

// Clang's thread-safety analysis: https://clang.llvm.org/docs/ThreadSafetyAnalysis.html
#ifdef __clang__
#define MILLPOND_LOCK_RULE(rule) __attribute__((rule))
#else
#define MILLPOND_LOCK_RULE(rule)
#endif

#define MILLPOND_CAPABILITY MILLPOND_LOCK_RULE(capability("lock"))
#define MILLPOND_SCOPED_CAPABILITY MILLPOND_LOCK_RULE(scoped_lockable)
#define MILLPOND_GUARDED_BY(lock) MILLPOND_LOCK_RULE(guarded_by(lock))
#define MILLPOND_REQUIRES(...) MILLPOND_LOCK_RULE(requires_capability(__VA_ARGS__))
#define MILLPOND_ACQUIRE(...) MILLPOND_LOCK_RULE(acquire_capability(__VA_ARGS__))
#define MILLPOND_RELEASE(...) MILLPOND_LOCK_RULE(release_capability(__VA_ARGS__))
#define MILLPOND_ASSERT_HELD(...) MILLPOND_LOCK_RULE(assert_capability(__VA_ARGS__))
#define MILLPOND_NO_LOCK_ANALYSIS MILLPOND_LOCK_RULE(no_thread_safety_analysis)
