//! The operator as a process, with its ServiceAccount's rights and no others.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Child, Command},
    sync::Arc,
    thread,
    time::Instant,
};

use anyhow::{Result, bail, ensure};

use crate::{Cluster, OPERATOR_NAMESPACE, chart, clock::SKIPPED_TIME, wait_for};

const NAME: &str = "celld-operator";

/// A running operator. Dropping it kills it without warning.
pub struct Operator {
    /// When the operator's process was started.
    pub started_at: Instant,
    process: Child,
    log: PathBuf,
    /// Counts this operator among those that run on its cluster.
    _running: Arc<()>,
}

impl Cluster {
    /// Starts the operator with these flags, and waits until it is the leader. Every such operator has the same Pod
    /// name, so it does not wait for the Lease of an earlier one that was killed.
    pub fn start_operator(&self, program: &Path, flags: &[&str]) -> Result<Operator> {
        self.start_replica(NAME, program, flags, "watching fleets")
    }

    /// Starts the operator as the Pod of this name, and waits until it has logged these words.
    pub fn start_replica(&self, pod: &str, program: &Path, flags: &[&str], log_text: &str) -> Result<Operator> {
        self.start_with(
            &self.kubeconfig_of(OPERATOR_NAMESPACE, chart::NAME)?,
            pod,
            program,
            &[&["--health-probe-bind-address=0"], flags].concat(),
            log_text,
        )
    }

    /// Starts any command of the program that keeps running, with this kubeconfig.
    pub fn start_with(
        &self,
        kubeconfig: &Path,
        pod: &str,
        program: &Path,
        flags: &[&str],
        log_text: &str,
    ) -> Result<Operator> {
        let mut command = Command::new(program.canonicalize()?);
        command.env("KUBECONFIG", kubeconfig).env("POD_UID", pod).args(flags);
        // The plugin cache is then removed together with the cluster.
        command.env("TMPDIR", self.folder()).env(SKIPPED_TIME, self.folder());
        for proxy in ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"] {
            command.env_remove(proxy);
        }
        let log = self.processes.log_file(pod);
        let earlier = fs::read_to_string(&log).unwrap_or_default().len();
        let mut operator = Operator {
            started_at: Instant::now(),
            process: self.processes.spawn(pod, &mut command)?,
            log,
            _running: self.operators.clone(),
        };
        let exit = wait_for("the operator to start", || {
            let exit = operator.process.try_wait()?;
            ensure!(exit.is_some() || operator.log()[earlier..].contains(log_text), "{}", operator.log());
            Ok(exit)
        })?;
        if let Some(exit) = exit {
            bail!("the operator ended with {exit}:\n{}", operator.log());
        }
        Ok(operator)
    }
}

impl Operator {
    /// Returns everything that has been logged under this Pod name, by earlier operators too.
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// Returns true if the process that was started still runs.
    pub fn is_running(&mut self) -> bool {
        self.process.try_wait().is_ok_and(|exit| exit.is_none())
    }

    /// Sends the process a signal, such as `TERM`.
    pub fn signal(&self, name: &str) -> Result<()> {
        crate::output(Command::new("kill").args(["-s", name, &self.process.id().to_string()]), "").map(drop)
    }

    /// Reads one of the process's files in `/proc`, such as `status`.
    pub fn proc(&self, name: &str) -> Result<String> {
        Ok(fs::read_to_string(format!("/proc/{}/{name}", self.process.id()))?)
    }

    /// Returns the names of the process's threads.
    pub fn threads(&self) -> Result<Vec<String>> {
        let tasks = fs::read_dir(format!("/proc/{}/task", self.process.id()))?.flatten();
        Ok(tasks
            .filter_map(|task| Some(fs::read_to_string(task.path().join("comm")).ok()?.trim().to_owned()))
            .collect())
    }

    /// Returns the number of the process's open files, which include its connections.
    pub fn open_files(&self) -> Result<usize> {
        Ok(fs::read_dir(format!("/proc/{}/fd", self.process.id()))?.count())
    }

    /// Returns the path of the operator's log file.
    pub fn log_file(&self) -> &Path {
        &self.log
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        // The log is removed with the cluster, and may be all that explains a failed test.
        if thread::panicking() {
            let log = self.log();
            let exit = self.process.try_wait().ok().flatten();
            let lines: Vec<_> = log.lines().collect();
            let state = exit.map_or("running".to_owned(), |status| status.to_string());
            eprintln!("{} ({state}):\n{}", self.log.display(), lines[lines.len().saturating_sub(20)..].join("\n"));
        }
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
