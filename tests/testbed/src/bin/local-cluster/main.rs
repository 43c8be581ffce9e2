//! The program behind `make demo` and `make cluster`.

mod demo;

use std::{path::PathBuf, time::Instant};

use anyhow::{Context, Result};
use celld_testbed::{Cluster, POLICIES, STORAGE_CLASS};
use clap::{Parser, ValueEnum};

const NAMESPACE: &str = "fleets";

/// Starts a local cluster with the operator. Everything is removed when this program ends.
#[derive(Parser)]
struct Arguments {
    task: Task,
    /// The celld-operator program
    #[arg(long)]
    operator: PathBuf,
    /// A configuration for the operator
    #[arg(long)]
    config: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Task {
    /// Show a fleet's life, and exit
    Demo,
    /// Keep running until Ctrl-C
    Serve,
}

fn main() -> Result<()> {
    let Arguments { task, operator, config } = Arguments::parse();
    let config = config
        .map(|file| file.canonicalize().with_context(|| format!("cannot find {}", file.display())))
        .transpose()?;
    let config =
        config.map_or_else(|| format!("--config-map={POLICIES}"), |file| format!("--config={}", file.display()));
    let flags = ["--network-policy-enforced", &config];

    let cluster =
        step("Starting etcd, the Kubernetes control plane and 12 simulated nodes in 3 zones", Cluster::start)?;
    let api = cluster.fleet_namespace(NAMESPACE)?;
    cluster.configure("{}")?;
    let program = operator.canonicalize().with_context(|| format!("cannot find {}", operator.display()))?;
    let operator = step("Starting the operator, with its own ServiceAccount's rights", || {
        cluster.start_operator(&program, &flags)
    })?;
    match task {
        Task::Demo => {
            demo::run(&cluster, &api, &program).with_context(|| format!("the operator logged:\n{}", operator.log()))
        }
        Task::Serve => {
            println!(
                "\nThe cluster runs until you press Ctrl-C. In another terminal:\n\n    \
                 export KUBECONFIG={} PATH={}:{}:$PATH\n    \
                 kubectl apply -f examples/persistent-fleet.yaml\n    \
                 kubectl get celldfleets -n {NAMESPACE} --watch\n\n\
                 The namespace {NAMESPACE} has the operator's Role and the ServiceAccount celld. The StorageClass is {STORAGE_CLASS}.\n\
                 The operator runs with {config}, and logs to {}",
                cluster.kubeconfig().display(),
                Cluster::tools_folder()?.display(),
                program.with_file_name("").display(),
                operator.log_file().display(),
            );
            loop {
                std::thread::park();
            }
        }
    }
}

fn step<T>(title: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    println!("\n==> {title}");
    let start = Instant::now();
    work().inspect(|_| println!("    done in {:.1} s", start.elapsed().as_secs_f32()))
}
