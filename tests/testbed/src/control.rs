//! The commands by which a person acts on a running local cluster, from another terminal.
//!
//! The cluster listens on a Unix socket beside its kubeconfig. A request is one JSON document, and so is its reply.

use std::{
    collections::BTreeMap,
    io::{self, ErrorKind},
    net::Shutdown,
    os::unix::net::{UnixListener, UnixStream},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use celld_api::names::FLEET_UID;
use clap::{Args, Subcommand};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Api, Cluster, Load};

/// The stand-in names each cell in its `/state`, and the operator reads at most 48 MiB of that.
const MAX_CELLS: u64 = 100_000;
/// This is far more than any member has, and keeps the sums in range.
const MAX_AMOUNT: u64 = 1_000_000_000;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// Something to do to a fleet or to one of its members.
#[derive(Debug, Subcommand, Serialize, Deserialize)]
pub enum Command {
    /// Set a fleet's total load, which its Ready members share
    SetLoad {
        /// The fleet
        fleet: String,
        /// The totals
        #[command(flatten)]
        load: TotalLoad,
    },
    /// Make celld exit at every start in a member, until `fix`
    Crash {
        /// The member's Pod, such as shop-1
        member: String,
    },
    /// Make celld exit at every start on a member's present disk; on a fresh disk it runs
    CorruptDisk {
        /// The member's Pod
        member: String,
    },
    /// Destroy a member's volume, so that Kubernetes marks its claim Lost
    LoseDisk {
        /// The member's Pod
        member: String,
    },
    /// Undo `crash` and `corrupt-disk`
    Fix {
        /// The member's Pod
        member: String,
    },
}

/// The load of a whole fleet. Omitted values default to a light load.
#[derive(Clone, Copy, Debug, Args, Serialize, Deserialize)]
pub struct TotalLoad {
    /// CPU in millicores [default: 100 for each member]
    #[arg(long, value_parser = clap::value_parser!(u64).range(..=MAX_AMOUNT))]
    cpu_millicores: Option<u64>,
    /// Memory in MiB [default: 160 for each member]
    #[arg(long, value_parser = clap::value_parser!(u64).range(..=MAX_AMOUNT))]
    memory_mib: Option<u64>,
    /// Resident cells [default: 3 for each member]
    #[arg(long, value_parser = clap::value_parser!(u64).range(..=MAX_CELLS))]
    cells: Option<u64>,
    /// Open WebSockets [default: 2 for each cell]
    #[arg(long, value_parser = clap::value_parser!(u64).range(..=MAX_AMOUNT))]
    websockets: Option<u64>,
    /// Activations that wait for room [default: 0]
    #[arg(long, value_parser = clap::value_parser!(u64).range(..=MAX_AMOUNT))]
    waiting: Option<u64>,
    /// Every member is short of memory
    #[arg(long)]
    pressured: bool,
}

impl TotalLoad {
    /// Returns the share of the member with this index among `members`. The shares add up to the total.
    fn share(self, index: u64, members: u64) -> Load {
        let share = |total: u64| total / members + u64::from(index < total % members);
        let light = Load::default();
        Load {
            cpu_millicores: self.cpu_millicores.map_or(light.cpu_millicores, share),
            memory_mib: self.memory_mib.map_or(light.memory_mib, share),
            resident_cells: self.cells.map_or(light.resident_cells, share),
            websockets: self.websockets.map(share),
            capacity_waiting: self.waiting.map_or(light.capacity_waiting, share),
            pressured: self.pressured,
            ..light
        }
    }
}

fn socket_beside(kubeconfig: &Path) -> PathBuf {
    kubeconfig.with_file_name("control.sock")
}

/// Sends a command to the cluster that has this kubeconfig, and returns what it did.
pub fn send(kubeconfig: &Path, namespace: &str, command: &Command) -> Result<String> {
    let stream = UnixStream::connect(socket_beside(kubeconfig)).context(
        "KUBECONFIG does not lead to a running local cluster; run the export line that `make cluster` printed",
    )?;
    serde_json::to_writer(&stream, &(namespace, command))?;
    stream.shutdown(Shutdown::Write)?;
    // The server replies with the command's output or with its error message.
    let reply: Result<String, String> = serde_json::from_reader(&stream)?;
    reply.map_err(|message| anyhow!(message))
}

/// Carries out commands on a cluster.
pub struct Server<'a> {
    cluster: &'a Cluster,
    listener: UnixListener,
    /// The load of each fleet, by its namespace and name.
    loads: BTreeMap<(String, String), TotalLoad>,
}

impl<'a> Server<'a> {
    /// Starts to listen for commands.
    pub fn new(cluster: &'a Cluster) -> Result<Self> {
        let listener = UnixListener::bind(socket_beside(&cluster.kubeconfig()))?;
        listener.set_nonblocking(true)?;
        Ok(Self { cluster, listener, loads: BTreeMap::new() })
    }

    /// Answers the commands that are waiting, and shares each fleet's load among its present members.
    pub fn tick(&mut self) -> Result<()> {
        loop {
            match self.listener.accept() {
                // A client that has gone away needs no answer.
                Ok((stream, _)) => drop(self.answer(&stream)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error.into()),
            }
        }
        for ((namespace, fleet), load) in &self.loads {
            // The fleet may have been deleted, and may come back.
            let members = ready_members(&self.cluster.api(namespace), fleet).unwrap_or_default();
            for (index, member) in (0..).zip(&members) {
                self.cluster.nodes.set_load(namespace, member, load.share(index, members.len() as u64));
            }
        }
        Ok(())
    }

    fn answer(&mut self, stream: &UnixStream) -> io::Result<()> {
        stream.set_read_timeout(Some(REQUEST_TIMEOUT))?;
        let (namespace, command): (String, Command) = serde_json::from_reader(stream)?;
        let result = self.run(&namespace, command).map_err(|error| format!("{error:#}"));
        Ok(serde_json::to_writer(stream, &result)?)
    }

    fn run(&mut self, namespace: &str, command: Command) -> Result<String> {
        let api = self.cluster.api(namespace);
        let nodes = &self.cluster.nodes;
        match command {
            Command::SetLoad { fleet, load } => {
                ready_members(&api, &fleet)?;
                self.loads.insert((namespace.to_owned(), fleet.clone()), load);
                Ok(format!("The Ready members of {fleet} share that load from now on."))
            }
            Command::Crash { member } => {
                ensure_pod_exists(&api, &member)?;
                nodes.crash_member(namespace, &member);
                Ok(format!("celld exits at every start in {member}. To end that: local-cluster fix {member}"))
            }
            Command::CorruptDisk { member } => {
                nodes.corrupt_disk(&volume(&api, &member)?);
                Ok(format!("celld exits at every start on the disk of {member}."))
            }
            Command::LoseDisk { member } => {
                let volume = volume(&api, &member)?;
                nodes.lose_disk(namespace, &claim_name(&member));
                Ok(format!("The volume {volume} of {member} is destroyed."))
            }
            Command::Fix { member } => {
                ensure_pod_exists(&api, &member)?;
                nodes.fix_member(namespace, &member);
                if let Ok(volume) = volume(&api, &member) {
                    nodes.fix_disk(&volume);
                }
                Ok(format!("celld can start in {member}."))
            }
        }
    }
}

fn ready_members(api: &Api, fleet: &str) -> Result<Vec<String>> {
    let object = api.get("celldfleets", fleet)?;
    let object =
        object.with_context(|| format!("there is no fleet {fleet} in {}; name one, or add -n", api.namespace))?;
    let is_ready_member = |pod: &Value| {
        pod["metadata"]["labels"][FLEET_UID] == object["metadata"]["uid"]
            && pod["status"]["containerStatuses"][0]["ready"] == true
    };
    let members = api.list("pods")?.into_iter().filter(is_ready_member);
    Ok(members.filter_map(|pod| Some(pod["metadata"]["name"].as_str()?.to_owned())).collect())
}

fn ensure_pod_exists(api: &Api, member: &str) -> Result<()> {
    ensure!(api.get("pods", member)?.is_some(), "there is no Pod {member} in {}; name one, or add -n", api.namespace);
    Ok(())
}

fn claim_name(member: &str) -> String {
    format!("data-{member}")
}

fn volume(api: &Api, member: &str) -> Result<String> {
    let claim = api.get("persistentvolumeclaims", &claim_name(member))?.unwrap_or_default();
    let volume = claim["spec"]["volumeName"].as_str().map(str::to_owned);
    volume.with_context(|| format!("{member} has no disk; name a member of a PersistentFleet, such as shop-1"))
}
