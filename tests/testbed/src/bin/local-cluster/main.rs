//! The program behind `make demo` and `make cluster`.

mod demo;

use std::{path::PathBuf, time::Instant};

use anyhow::{Context, Result};
use celld_testbed::{Cluster, STORAGE_CLASS};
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
    let config = config.map(|file| format!("--config={}", file.display()));
    let flags: Vec<_> = ["--network-policy-enforced"].into_iter().chain(config.as_deref()).collect();

    let cluster =
        step("Starting etcd, the Kubernetes control plane and 12 simulated nodes in 3 zones", Cluster::start)?;
    let api = cluster.fleet_namespace(NAMESPACE)?;
    let operator = step("Starting the operator, with its own ServiceAccount's rights", || {
        cluster.start_operator(&operator, &flags)
    })?;
    match task {
        Task::Demo => demo::run(&cluster, &api).with_context(|| format!("the operator logged:\n{}", operator.log())),
        Task::Serve => {
            println!(
                "\nThe cluster runs until you press Ctrl-C. In another terminal:\n\n    \
                 export KUBECONFIG={} PATH={}:$PATH\n    \
                 kubectl apply -f examples/persistent-fleet.yaml\n    \
                 kubectl get celldfleets -n {NAMESPACE} --watch\n\n\
                 The namespace {NAMESPACE} has the operator's Role and the ServiceAccount celld. The StorageClass is {STORAGE_CLASS}.\n\
                 The operator logs to {}",
                cluster.kubeconfig().display(),
                Cluster::tools_folder()?.display(),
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
