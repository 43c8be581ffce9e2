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
    let program = folder.join(name);
    ensure!(program.is_file(), "{} is missing; run `make tools` to install it", program.display());
    Ok(program)
}

/// Runs kubectl in the repository, and gives what it printed.
pub fn kubectl(kubeconfig: &Path, arguments: &[&str], input: &str) -> Result<String> {
    let mut command = Command::new(find("kubectl")?);
    command.env("KUBECONFIG", kubeconfig).env("KUBECACHEDIR", kubeconfig.with_file_name("kubectl-cache"));
    command.current_dir(repository()).args(arguments);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    child.stdin.take().context("kubectl has no input")?.write_all(input.as_bytes())?;
    let output = child.wait_with_output()?;
    ensure!(output.status.success(), "kubectl {}: {}", arguments.join(" "), String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
