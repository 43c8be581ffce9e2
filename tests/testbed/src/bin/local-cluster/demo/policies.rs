//! The demo's changes of policy: a good one, and a bad one that is stopped.

use std::{fs, process::Command};

use anyhow::{Result, ensure};
use celld_testbed::{Load, OPERATOR_NAMESPACE, POLICIES, guests, wait_for};

use super::{Demo, FLEET};
use crate::NAMESPACE;

/// This configuration needs no compiler, and misspells `linux`.
const TYPO: &str = "\
plugins:
  pool: {builtin: placement, settings: {nodeSelector: {kubernetes.io/os: linx}}}
bindings:
  - render: [builtin, pool]
rollout:
  progressDeadline: 5s
  waves: [{name: canary, match: {labels: {policy: cells}}}]
";

impl Demo<'_> {
    pub(super) fn swap_capacity_plugin(&self) -> Result<()> {
        let pods = self.uids("pods")?;
        let config = self.store_plugin("cells", guests::CELLS_PER_MEMBER, "    settings: {perMember: 250}\n")?;
        println!("    The members hold 1,200 cells.");
        for member in 0..4 {
            self.cluster.nodes.set_load(
                NAMESPACE,
                &format!("{FLEET}-{member}"),
                Load { resident_cells: 300, ..Load::default() },
            );
        }
        self.kubectl("label celldfleet shop policy=cells")?;
        self.configure(&config)?;
        self.wait_for_members(5)?;
        ensure!(self.uids("pods")?.starts_with(&pods), "a member was restarted");
        self.show_policies()
    }

    pub(super) fn roll_out_typo(&self) -> Result<()> {
        self.kubectl("apply -f examples/stores/r2.yaml")?;
        self.kubectl("wait celldfleet r2 --for=condition=Ready --timeout=3m")?;
        let pods = self.uids("pods")?;
        let disks = self.uids("persistentvolumeclaims")?;

        fs::write(self.cluster.folder().join("new.yaml"), TYPO)?;
        self.run("plan --config new.yaml")?;
        self.configure(TYPO)?;
        self.wait_for_rollout("Stalled")?;
        self.run("rollout status")?;
        let kept = self.uids("pods")?.iter().filter(|uid| pods.contains(uid)).count();
        ensure!(kept + 1 == pods.len(), "{kept} of {} members were left alone", pods.len());

        self.configure("{}")?;
        self.wait_for_rollout("Current")?;
        self.run("rollout status --watch")?;
        ensure!(self.uids("persistentvolumeclaims")? == disks, "a disk was replaced");
        println!(
            "    In the two fleets, only one member of {} was down. It is back, and every disk is the same.",
            pods.len()
        );
        Ok(())
    }

    /// Puts a component in a ConfigMap, and returns its configuration with this line of settings.
    fn store_plugin(&self, name: &str, component: &[u8], settings: &str) -> Result<String> {
        fs::write(self.cluster.folder().join(format!("{name}.wasm")), component)?;
        let line = format!("plugin configmap {name}.wasm --name {name}-v1");
        println!("    $ celld-operator {line} | kubectl create -f -");
        let output = self.command(&line).output()?;
        self.cluster.kubectl(&["create", "-f", "-"], &String::from_utf8(output.stdout)?)?;
        Ok(String::from_utf8(output.stderr)?.replace(&format!("  {name}:\n"), &format!("  {name}:\n{settings}")))
    }

    fn configure(&self, config: &str) -> Result<()> {
        println!("    The ConfigMap {OPERATOR_NAMESPACE}/{POLICIES} becomes:");
        config.lines().filter(|line| !line.starts_with('#')).for_each(|line| println!("      {line}"));
        self.cluster.configure(config)
    }

    fn wait_for_rollout(&self, state: &str) -> Result<()> {
        wait_for(state, || {
            let rollout = self.fleet()?["status"]["rollout"].take();
            ensure!(rollout["state"] == state, "{rollout}");
            Ok(())
        })
    }

    pub(super) fn run(&self, line: &str) -> Result<()> {
        println!("    $ celld-operator {line}");
        let output = self.command(line).output()?;
        ensure!(matches!(output.status.code(), Some(0 | 1)), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout)?.lines().for_each(|line| println!("    {line}"));
        Ok(())
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(self.program);
        command.args(line.split(' ')).current_dir(self.cluster.folder()).env("KUBECONFIG", self.cluster.kubeconfig());
        command.env_remove("HTTPS_PROXY").env_remove("https_proxy");
        command
    }
}
