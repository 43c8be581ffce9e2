//! Sets a schedule's fault off at one of the operator's writes.

use std::{sync::Arc, thread, time::Duration};

use anyhow::Result;
use celld_testbed::{Call, CallFault, Hook, Trap, WatchFault};
use parking_lot::Mutex;

use crate::{
    schedule::{Fault, Schedule},
    stage::Stage,
};

/// A status is answered to so many writes in a row.
const BURST: u64 = 3;
const STALENESS: Duration = Duration::from_secs(3);

/// What a run and its trap tell each other.
#[derive(Default)]
pub struct Wire {
    /// How many writes could have set it off so far.
    pub writes: u64,
    /// The write at which the fault struck.
    pub struck: Option<String>,
    /// Why the fault could not be carried out, or how the operator misbehaved under it.
    pub trouble: Option<String>,
    /// How many hooks are at work.
    pub busy: usize,
    /// While this is set, deletes of Pods wait. It counts them.
    pub held_deletes: Option<usize>,
}

pub fn trap(stage: &Arc<Stage>, namespace: &str, schedule: &Schedule, wire: &Arc<Mutex<Wire>>) -> Trap {
    let (effect, at, is_tour, wire) = (
        schedule.fault.map(|fault| effect(stage, namespace, fault, wire)),
        schedule.at,
        schedule.is_tour(),
        wire.clone(),
    );
    let (length, mut count) = (if matches!(schedule.fault, Some(Fault::Status(_))) { BURST } else { 1 }, 0);
    // A status also answers the next live read of the members.
    let mut spoils_a_read = length == BURST;
    Box::new(move |Call { verb, resource }| {
        if *verb == "get" {
            return effect.clone().filter(|_| resource == "pods" && count > at && std::mem::take(&mut spoils_a_read));
        }
        if !is_tour || !["events", "celldfleets/status"].contains(&resource.as_str()) {
            count += 1;
            wire.lock().writes = count;
            if effect.is_some() && (at + 1..=at + length).contains(&count) {
                wire.lock().struck.get_or_insert(format!("{verb} {resource}"));
                return effect.clone();
            }
        }
        *wire.lock().held_deletes.as_mut().filter(|_| (*verb, resource.as_str()) == ("delete", "pods"))? += 1;
        let wire = wire.clone();
        Some(CallFault::Delay(Arc::new(move || {
            while wire.lock().held_deletes.is_some() {
                thread::sleep(Duration::from_millis(50));
            }
        })))
    })
}

fn effect(stage: &Arc<Stage>, namespace: &str, fault: Fault, wire: &Arc<Mutex<Wire>>) -> CallFault {
    let hook = |work: fn(&Arc<Stage>, &str) -> Result<()>| -> Hook {
        let (stage, namespace, wire) = (Arc::downgrade(stage), namespace.to_owned(), wire.clone());
        Arc::new(move || {
            wire.lock().busy += 1;
            let trouble = stage.upgrade().and_then(|stage| work(&stage, &namespace).err());
            let mut wire = wire.lock();
            (wire.busy, wire.trouble) = (wire.busy - 1, trouble.map(|error| format!("{error:#}")));
        })
    };
    let blow = |fault: WatchFault, scopes: &[&str]| {
        let (proxy, scopes) = (stage.proxy.clone(), scopes.iter().map(ToString::to_string).collect::<Vec<_>>());
        CallFault::Delay(Arc::new(move || scopes.iter().for_each(|scope| proxy.harm_watches(scope, fault))))
    };
    match fault {
        Fault::KilledBeforeWrite => CallFault::Swallow(hook(|stage, _| stage.kill_operator())),
        Fault::KilledAfterWrite => CallFault::LoseReply(hook(|stage, _| stage.kill_operator())),
        Fault::LostReply => CallFault::LoseReply(Arc::new(|| ())),
        Fault::Status(code) => CallFault::Refuse(code),
        Fault::ApiServerRestart => CallFault::LoseReply(hook(|stage, _| stage.restart_api_server())),
        // The write then arrives after the next leader has begun.
        Fault::PausedLeader => CallFault::Delay(hook(|stage, _| stage.pause_leader())),
        Fault::DroppedWatches => blow(WatchFault::Drop, &[namespace, ""]),
        Fault::ExpiredWatches => blow(WatchFault::Expire, &[namespace, ""]),
        // Silencing the cluster-wide ones would stop every other run for minutes.
        Fault::SilentWatches => blow(WatchFault::Silence, &[namespace]),
        Fault::StaleCaches => CallFault::Delay(hook(|stage, namespace| {
            harm(stage, namespace, WatchFault::Stall);
            let (stage, namespace) = (stage.clone(), namespace.to_owned());
            thread::spawn(move || {
                thread::sleep(STALENESS);
                harm(&stage, &namespace, WatchFault::Resume);
            });
            Ok(())
        })),
    }
}

/// Both the watches of a namespace and the cluster-wide ones.
fn harm(stage: &Stage, namespace: &str, fault: WatchFault) {
    stage.proxy.harm_watches(namespace, fault);
    stage.proxy.harm_watches("", fault);
}
