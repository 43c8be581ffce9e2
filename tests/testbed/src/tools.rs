//! Finds and runs the cluster's programs.

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

/// Returns the root of the checkout.
pub fn repository() -> &'static Path {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.ancestors().nth(2).unwrap_or(package)
}

pub fn find(name: &str) -> Result<PathBuf> {
    let folder =
        std::env::var_os("CELLD_CLUSTER_TOOLS").map_or_else(|| repository().join(".tools/cluster/bin"), PathBuf::from);
    require_file(folder.join(name))
}

/// Returns the full path of a program that `make tools` installs, from its path under `.tools`.
pub fn installed(path: &str) -> Result<PathBuf> {
    require_file(repository().join(".tools").join(path))
}

fn require_file(program: PathBuf) -> Result<PathBuf> {
    ensure!(program.is_file(), "{} is missing; run `make tools` to install it", program.display());
    Ok(program)
}

/// Runs kubectl in the repository, and returns what it printed.
pub fn kubectl(kubeconfig: &Path, arguments: &[&str], input: &str) -> Result<String> {
    let mut command = Command::new(find("kubectl")?);
    command.env("KUBECONFIG", kubeconfig).env("KUBECACHEDIR", kubeconfig.with_file_name("kubectl-cache"));
    output(command.current_dir(repository()).args(arguments), input)
}

/// Runs a command that must succeed, and returns what it printed.
pub fn output(command: &mut Command, input: &str) -> Result<String> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    child.stdin.take().context("the command has no input")?.write_all(input.as_bytes())?;
    let output = child.wait_with_output()?;
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(
        output.status.success(),
        "{} {:?}: {out}{err}",
        command.get_program().display(),
        command.get_args().collect::<Vec<_>>()
    );
    Ok(String::from_utf8(output.stdout)?)
}
