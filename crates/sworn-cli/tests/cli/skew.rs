//! A wall clock that a test moves, for the commands that it picks.

use std::process::Command;

use crate::scene::{Run, Scene};

/// Adds the seconds in the file `lead` to the wall clock, and leaves the monotonic one alone.
const SHIM: &str = r#"
#define _GNU_SOURCE
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int outcome = syscall(SYS_clock_gettime, clock, time);
    FILE *file = clock == CLOCK_REALTIME ? fopen("lead", "r") : NULL;
    long lead = 0;
    if (file && fscanf(file, "%ld", &lead) == 1) time->tv_sec += lead;
    if (file) fclose(file);
    return outcome;
}
"#;

impl Scene {
    /// Puts the clock of every [`skewed`](Self::skewed) command this far ahead, even as it runs.
    pub(crate) fn set_lead(&self, seconds: i64) {
        self.write("lead.draft", seconds.to_string());
        std::fs::rename(self.path("lead.draft"), self.path("lead")).unwrap();
    }

    /// `sworn` with the arguments in `words`, on that clock.
    pub(crate) fn skewed(&self, words: &str) -> Command {
        if !self.path("shim.so").exists() {
            self.write("shim.c", SHIM);
            let mut cc = Command::new("cc");
            cc.args(["-shared", "-fPIC", "-o", "shim.so", "shim.c"]).current_dir(self.path(""));
            Run::of(&mut cc).ok();
        }
        let mut command = self.command(words);
        command.env("LD_PRELOAD", self.path("shim.so"));
        command
    }
}
