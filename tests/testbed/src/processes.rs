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

/// Waits for the end of its input, which comes when this process exits, even if it is killed. Then it kills the
/// process group whose ID it was sent, and removes the folder.
const JANITOR: &str = r#"
trap '' INT TERM HUP
read -r group
read -r _
[ -z "$group" ] || kill -s KILL -- "-$group"
rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }
"#;

pub struct Processes {
    folder: PathBuf,
    janitor: Child,
    /// Holds the process group open, so that its ID cannot pass to anyone else.
    leader: Child,
    daemons: Mutex<Vec<(String, Child)>>,
}

impl Processes {
    pub fn new() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("celld-cluster-").tempdir()?.keep();
        let quiet = |program: &str| {
            let mut command = Command::new(program);
            command.process_group(0).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
            command
        };
        let janitor = quiet("sh").args(["-c", JANITOR, "janitor"]).arg(&folder).stdin(Stdio::piped()).spawn()?;
        let leader = quiet("sleep").arg("2147483647").spawn()?;
        writeln!(janitor.stdin.as_ref().context("the janitor has no input")?, "{}", leader.id())?;
        Ok(Self { folder, janitor, leader, daemons: Mutex::default() })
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
        killed.into_iter().try_for_each(|(_, mut child)| Ok(child.kill().and_then(|()| child.wait()).map(drop)?))
    }

    /// The names of the daemons, in the order in which they were started.
    pub fn daemons(&self) -> Vec<String> {
        self.daemons.lock().iter().map(|(name, _)| name.clone()).collect()
    }

    /// The name and the last lines of a daemon that has exited.
    pub fn casualty(&self) -> Option<String> {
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
        // Waiting closes the janitor's input, which sets it to work.
        let daemons = self.daemons.get_mut().iter_mut().map(|(_, child)| child);
        for child in [&mut self.janitor, &mut self.leader].into_iter().chain(daemons) {
            let _ = child.wait();
        }
    }
}
