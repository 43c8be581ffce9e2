//! The cluster's processes and files, which go away however this process ends.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result};
use parking_lot::Mutex;

/// This script waits for the end of its input, which comes when this process exits, even if it is killed. Then it kills
/// the process group whose ID it was sent, and removes the folder.
const CLEANUP_SCRIPT: &str = r#"
trap '' INT TERM HUP
read -r group
read -r _
[ -z "$group" ] || kill -s KILL -- "-$group"
rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }
"#;

pub struct Processes {
    folder: PathBuf,
    cleanup: Child,
    /// This process keeps the process group alive, so that the group's ID cannot be reused.
    leader: Child,
    daemons: Mutex<Vec<(String, Child)>>,
}

impl Processes {
    pub fn new() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("celld-cluster-").tempdir()?.keep();
        let background = |program: &str| {
            let mut command = Command::new(program);
            command.process_group(0).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
            command
        };
        let cleanup =
            background("sh").args(["-c", CLEANUP_SCRIPT, "cleanup"]).arg(&folder).stdin(Stdio::piped()).spawn()?;
        let leader = background("sleep").arg("2147483647").spawn()?;
        writeln!(cleanup.stdin.as_ref().context("the cleanup script has no input")?, "{}", leader.id())?;
        Ok(Self { folder, cleanup, leader, daemons: Mutex::default() })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Starts a process that logs to `<name>.log`. The caller waits for it.
    pub fn spawn(&self, name: &str, command: &mut Command) -> Result<Child> {
        let log = File::options().create(true).append(true).open(self.log_file(name))?;
        command.process_group(self.leader.id().try_into()?).current_dir(&self.folder);
        command
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()
            .with_context(|| format!("cannot start {name}"))
    }

    /// Starts a process that runs as long as the cluster does.
    pub fn spawn_daemon(&self, name: &str, command: &mut Command) -> Result<()> {
        let child = self.spawn(name, command)?;
        self.daemons.lock().push((name.to_owned(), child));
        Ok(())
    }

    pub fn kill_daemon(&self, name: &str) -> Result<()> {
        let killed: Vec<_> = self.daemons.lock().extract_if(.., |(other, _)| other == name).collect();
        for (_, mut child) in killed {
            child.kill()?;
            child.wait()?;
        }
        Ok(())
    }

    /// Returns the names of the daemons, in the order in which they were started.
    pub fn daemons(&self) -> Vec<String> {
        self.daemons.lock().iter().map(|(name, _)| name.clone()).collect()
    }

    /// Returns the name and the last log lines of a daemon that has exited, if there is one.
    pub fn exited_daemon(&self) -> Option<String> {
        let mut daemons = self.daemons.lock();
        let name =
            daemons.iter_mut().find_map(|(name, child)| child.try_wait().ok().flatten().map(|_| name.clone()))?;
        let log = fs::read_to_string(self.log_file(&name)).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        Some(format!("{name} exited:\n{}", lines[lines.len().saturating_sub(10)..].join("\n")))
    }

    pub fn log_file(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.log"))
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        // Waiting closes the cleanup script's input, which starts the cleanup.
        let daemons = self.daemons.get_mut().iter_mut().map(|(_, child)| child);
        for child in [&mut self.cleanup, &mut self.leader].into_iter().chain(daemons) {
            let _ = child.wait();
        }
    }
}
