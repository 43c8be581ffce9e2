//! The program behind `make demo` and `make cluster`.

mod demo;

use std::{
    env,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use celld_testbed::{Cluster, Operator, POLICIES, STORAGE_CLASS, control};
use clap::{Args, Parser, Subcommand};
use serde_json::json;

const NAMESPACE: &str = "fleets";
const TICK: Duration = Duration::from_millis(250);

/// Starts a local cluster with the operator, or acts on the one that KUBECONFIG leads to.
#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    task: Task,
    /// The namespace of the fleet or the member
    #[arg(short, long, global = true, default_value = NAMESPACE)]
    namespace: String,
}

#[derive(Subcommand)]
enum Task {
    /// Start a cluster, show a fleet's life, and exit
    Demo(OperatorArguments),
    /// Start a cluster, and keep it until Ctrl-C, which removes everything
    Serve(OperatorArguments),
    #[command(flatten)]
    Control(control::Command),
}

#[derive(Args)]
struct OperatorArguments {
    /// The celld-operator program
    #[arg(long)]
    operator: PathBuf,
    /// A configuration for the operator
    #[arg(long)]
    config: Option<PathBuf>,
    /// More flags for the operator
    #[arg(last = true)]
    flags: Vec<String>,
}

fn main() -> Result<()> {
    let Arguments { task, namespace } = Arguments::parse();
    match task {
        Task::Demo(arguments) => {
            let program = existing(&arguments.operator)?;
            let (cluster, operator) = start(&program, &arguments)?;
            demo::run(&cluster, &cluster.api(NAMESPACE), &program)
                .with_context(|| format!("the operator logged:\n{}", operator.log()))
        }
        Task::Serve(arguments) => serve(&arguments),
        Task::Control(command) => {
            let kubeconfig = PathBuf::from(env::var_os("KUBECONFIG").unwrap_or_default());
            println!("{}", control::send(&kubeconfig, &namespace, &command)?);
            Ok(())
        }
    }
}

fn start(program: &Path, arguments: &OperatorArguments) -> Result<(Cluster, Operator)> {
    let config = config_flag(arguments)?;
    let cluster =
        step("Starting etcd, the Kubernetes control plane and 12 simulated nodes in 3 zones", Cluster::start)?;
    cluster.fleet_namespace(NAMESPACE)?;
    cluster.configure("{}")?;
    let operator = step("Starting the operator and its webhook, with its own ServiceAccount's rights", || {
        let webhook = cluster.install_webhook(json!({}))?;
        let others = webhook.iter().chain(&arguments.flags).map(String::as_str);
        let flags: Vec<_> = ["--network-policy-enforced", &config].into_iter().chain(others).collect();
        let operator = cluster.start_operator(program, &flags)?;
        cluster.wait_for_webhook(NAMESPACE)?;
        Ok(operator)
    })?;
    Ok((cluster, operator))
}

fn serve(arguments: &OperatorArguments) -> Result<()> {
    let program = existing(&arguments.operator)?;
    let (cluster, operator) = start(&program, arguments)?;
    let mut server = control::Server::new(&cluster)?;
    println!(
        "\nThe cluster runs until you press Ctrl-C. In another terminal:\n\n    \
         export KUBECONFIG={} PATH={}:{}:$PATH\n    \
         kubectl apply -f examples/persistent-fleet.yaml\n    \
         kubectl get celldfleets -n {NAMESPACE} --watch\n\n\
         To try a policy on that fleet, which scales only once it has a spec.capacity:\n\n    \
         local-cluster set-load shop --cpu-millicores 900 --websockets 4000\n    \
         local-cluster crash shop-1\n    \
         local-cluster fix shop-1\n    \
         local-cluster lose-disk shop-2\n\n\
         The namespace {NAMESPACE} has the operator's Role and the ServiceAccount celld. The StorageClass is {STORAGE_CLASS}.\n\
         The operator runs with {}, and logs to {}",
        cluster.kubeconfig().display(),
        Cluster::tools_folder()?.display(),
        program.with_file_name("").display(),
        config_flag(arguments)?,
        operator.log_file().display(),
    );
    loop {
        server.tick()?;
        thread::sleep(TICK);
    }
}

fn config_flag(arguments: &OperatorArguments) -> Result<String> {
    Ok(match &arguments.config {
        Some(file) => format!("--config={}", existing(file)?.display()),
        None => format!("--config-map={POLICIES}"),
    })
}

fn existing(file: &Path) -> Result<PathBuf> {
    file.canonicalize().with_context(|| format!("cannot find {}", file.display()))
}

fn step<T>(title: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    println!("\n==> {title}");
    let start = Instant::now();
    work().inspect(|_| println!("    done in {:.1} s", start.elapsed().as_secs_f32()))
}
