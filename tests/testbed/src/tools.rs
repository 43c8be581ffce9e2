//! Finds and runs the cluster's programs.

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

/// The root of the checkout.
pub fn repository() -> &'static Path {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.ancestors().nth(2).unwrap_or(package)
}

pub fn find(name: &str) -> Result<PathBuf> {
    let folder =
        std::env::var_os("CELLD_CLUSTER_TOOLS").map_or_else(|| repository().join(".tools/cluster/bin"), PathBuf::from);
    present(folder.join(name))
}

/// A program that `make tools` installs, by its path under `.tools`.
pub fn installed(path: &str) -> Result<PathBuf> {
    present(repository().join(".tools").join(path))
}

fn present(program: PathBuf) -> Result<PathBuf> {
    ensure!(program.is_file(), "{} is missing; run `make tools` to install it", program.display());
    Ok(program)
}

/// Runs kubectl in the repository, and gives what it printed.
pub fn kubectl(kubeconfig: &Path, arguments: &[&str], input: &str) -> Result<String> {
    let mut command = Command::new(find("kubectl")?);
    command.env("KUBECONFIG", kubeconfig).env("KUBECACHEDIR", kubeconfig.with_file_name("kubectl-cache"));
    output(command.current_dir(repository()).args(arguments), input)
}

/// Runs a command that must succeed, and gives what it printed.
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
