//! A child process together with whatever it starts.

use std::io;
use std::process::ExitStatus;

use tokio::process::{Child, Command};

/// A child that leads a process group of its own.
pub struct Group {
    pub leader: Child,
    #[cfg(unix)]
    id: rustix::process::Pid,
    #[cfg(unix)]
    guard: Option<Child>,
}

#[cfg(unix)]
impl Group {
    /// How long the members have between SIGTERM and SIGKILL.
    const GRACE: std::time::Duration = std::time::Duration::from_millis(500);

    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        use std::process::Stdio;

        let leader = command.process_group(0).spawn()?;
        let id = leader.id().and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?));
        let id = id.expect("a child that was not awaited has an id");

        // However this process dies, the guard's stdin closes, and it kills the group.
        let guard = Command::new("/bin/sh")
            .args(["-c", r#"read -r _; kill -s KILL -- "-$1""#, "wire-guard", &id.to_string()])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .inspect_err(|error| tracing::warn!(%error, "a crash would leave this turn running"));
        Ok(Self { leader, id, guard: guard.ok() })
    }

    /// Ends every member that is left, and gives the leader's status.
    pub async fn end(mut self) -> io::Result<ExitStatus> {
        use rustix::process::{Signal, kill_process_group, test_kill_process_group};

        // A signal fails only if no member is left to take it.
        let _ = kill_process_group(self.id, Signal::TERM);
        let emptied = async {
            let _ = self.leader.wait().await;
            // The others are not our children, so there is nothing to wait on.
            while test_kill_process_group(self.id).is_ok() {
                tokio::time::sleep(std::time::Duration::from_millis(10)).await;
            }
        };
        if tokio::time::timeout(Self::GRACE, emptied).await.is_err() {
            let _ = kill_process_group(self.id, Signal::KILL);
            let _ = self.leader.start_kill(); // It may have left its own group.
        }
        if let Some(guard) = &mut self.guard {
            let _ = guard.kill().await;
        }
        self.leader.wait().await
    }
}

/// Without process groups, only the child itself is ended.
#[cfg(not(unix))]
impl Group {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        Ok(Self { leader: command.kill_on_drop(true).spawn()? })
    }

    pub async fn end(mut self) -> io::Result<ExitStatus> {
        let _ = self.leader.start_kill();
        self.leader.wait().await
    }
}
