//! Measures the pure part of one reconcile of the largest fleet: all four plugins, the guard, the plan and the status.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, bail, ensure};
use celld_api::fleet::Part;
use celld_catalog::Policies;
use celld_model::{
    FleetState, Options, Step,
    facts::{ChildStatus, ClaimFacts, PodFacts, StorageClassFacts, Version},
    samples::{MemberSample, MemberState, Samples},
};
use celld_planner::status::Report;
use celld_sandbox::{capacity::Usage, healing::ClaimPhase};
use jiff::{SignedDuration, Timestamp};

use crate::{
    figures::{Times, print_time, sample},
    inputs::{self, STATE},
};

const MEMBERS: i32 = 100;
const REVISION: &str = "shop-6c9f7d5b84";
const WORKLOAD: &str = "5e2f7d90-4b63-4b7a-9c11-8a6f1c520d3e";

pub fn run(policies: &Policies) -> Result<()> {
    let options = Options { network_policy_enforced: true, ..Options::default() };
    let mut state = FleetState::new(Timestamp::from_millisecond(celld_sdk::testing::NOW)?, inputs::fleet(100).into());
    state.observed.has_service_account = true;
    let [provisioner, binding_mode] = ["csi.example.com", "WaitForFirstConsumer"].map(str::to_owned);
    state.observed.storage_class =
        Some(Arc::new(StorageClassFacts { provisioner, binding_mode, allows_expansion: true }));
    reconcile(&mut state, policies, &options)?;
    start_members(&mut state);
    for _ in 0..3 {
        report_workload(&mut state);
        observe(&mut state);
        reconcile(&mut state, policies, &options)?;
    }
    let status = state.observed.fleet.status.clone().unwrap_or_default();
    let is_measured = status.capacity.as_ref().is_some_and(|capacity| capacity.covered_replicas == MEMBERS);
    ensure!(
        status.ready_replicas == MEMBERS && is_measured,
        "the fleet is not running: {:?}",
        status.conditions.first()
    );

    let time = |state: &FleetState| {
        let decide = || {
            celld_planner::next(
                state,
                &celld_policy::evaluate(state, policies, &options, &mut celld_policy::record::Recorder::disabled()),
                &options,
            )
        };
        ensure!(matches!(decide(), Step::Report(_)), "the reconcile has something to write");
        Ok(Times::from_iter(sample(2000, decide)).median())
    };
    print_time("whole decision, 100 members, median", time(&state)?, Duration::from_millis(1));
    observe(&mut state);
    print_time("the same with 100 new samples for capacity", time(&state)?, Duration::from_millis(1));
    Ok(())
}

/// Reconciles the fleet in memory, and treats every write as successful, including that of the status.
fn reconcile(state: &mut FleetState, policies: &Policies, options: &Options) -> Result<()> {
    let results = celld_policy::evaluate(state, policies, options, &mut celld_policy::record::Recorder::disabled());
    state.memory.capacity = results.capacity.clone();
    for _ in 0..100 {
        match celld_planner::next(state, &results, options) {
            Step::Act(action) => {
                let response = celld_forecast::simulated_response(state, &action);
                celld_planner::apply(state, &action, response);
            }
            Step::Report(report) => {
                let Report { status, .. } = *report;
                Arc::make_mut(&mut state.observed.fleet).status = Some(status);
                return Ok(());
            }
            Step::Gone => break,
        }
    }
    bail!("the plan does not settle")
}

fn report_workload(state: &mut FleetState) {
    if let Some(workload) = state.observed.children.get_mut(&Part::Workload).map(Arc::make_mut) {
        workload.metadata.uid = Some(WORKLOAD.to_owned());
        workload.status = ChildStatus {
            replicas: MEMBERS,
            updated_replicas: MEMBERS,
            ready_replicas: MEMBERS,
            current_revision: REVISION.to_owned(),
            update_revision: REVISION.to_owned(),
            ..ChildStatus::default()
        };
    }
}

fn start_members(state: &mut FleetState) {
    let fleet = state.observed.fleet.clone();
    let created_at = state.observed.now - SignedDuration::from_hours(1);
    for ordinal in 0..MEMBERS {
        let version = |name| Version { name, uid: format!("{ordinal:036}"), resource_version: "1".to_owned() };
        state.observed.pods.push(Arc::new(PodFacts {
            version: version(fleet.member_name(ordinal)),
            controller: Some(("StatefulSet".to_owned(), WORKLOAD.to_owned())),
            created_at,
            revision: REVISION.to_owned(),
            ready_changed_at: created_at,
            ip: Some([127, 0, 0, 1].into()),
            identity: Some(format!("{ordinal:036}/containerd://{ordinal:064}/0")),
            started_at: Some(created_at),
            node: Some(format!("node-{ordinal}")),
            ready: true,
            ..PodFacts::default()
        }));
        let version = version(fleet.claim_name(ordinal));
        let fleet_uid = Some(fleet.uid().to_owned());
        state.observed.claims.push(Arc::new(ClaimFacts {
            version,
            fleet_uid,
            terminating: false,
            created_at,
            phase: ClaimPhase::Bound,
            volume: None,
            class: None,
            size: celld_model::facts::ClaimSize::default(),
        }));
    }
    state.observed.claims.sort_by(|a, b| a.version.name.cmp(&b.version.name));
    state.observed.pods.sort_by(|a, b| a.version.name.cmp(&b.version.name));
}

/// Advances the time by one sampling interval, and adds a sample of every member.
fn observe(state: &mut FleetState) {
    state.observed.now += SignedDuration::from_secs(15);
    let at = state.observed.now;
    let millis = at.as_millisecond();
    let reply = STATE.replace(&celld_sdk::testing::NOW.to_string(), &millis.to_string());
    let usage =
        Usage { cpu_millicores: 150, memory_mib: 300, sampled_at: millis, window_ms: 15_000, received_at: millis };
    let member = |pod: &Arc<PodFacts>| MemberSample {
        pod: pod.clone(),
        state: MemberState::read(reply.as_bytes(), at),
        usage: Ok(usage),
    };
    let members = state.observed.pods.iter().map(member).collect();
    state.memory.samples =
        Some(Arc::new(Samples { at, has_load: true, workload_generation: None, members, signals: Vec::new() }));
}
