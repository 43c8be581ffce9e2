//! Checks that the workload keeps each member's identity and disk, and replaces one member at a time.
//!
//! The expected values are computed here from the spec, so the built-in renderer is checked against them too.

use celld_api::{CelldFleet, fleet::Layout, names};
use celld_model::{Options, Rule, Violation, ensure, reservation};
use serde_json::{Value, json};

pub fn check(fleet: &CelldFleet, options: &Options, workload: &Value) -> Result<(), Violation> {
    let spec = &workload["spec"];
    let expect = |field: &str, accepted: &[Value], reason: &str| {
        let detail = format!("{reason}; keep it as the built-in renders it");
        ensure(accepted.contains(&spec[field]), Rule::WorkloadShape, format!("workload.spec.{field}"), &detail)
    };
    let one_at_a_time = "members must be replaced one at a time";
    ensure(
        fleet.spec.runtime_image.is_some(),
        Rule::WorkloadShape,
        "workload",
        "a fleet with no runtimeImage has no workload; leave it out",
    )?;
    ensure(
        workload["metadata"]["annotations"].get(names::STOPPED_REPLICAS).is_none(),
        Rule::WorkloadShape,
        format!("workload.metadata.annotations[{}]", names::STOPPED_REPLICAS),
        "the operator keeps a stopped fleet's number of members here; leave it out",
    )?;
    if fleet.layout() == Layout::Deployment {
        expect("paused", &[Value::Null, json!(false)], "a paused Deployment never finishes a rollout")?;
        return expect(
            "strategy",
            &[json!({"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 1, "maxSurge": 0}})],
            one_at_a_time,
        );
    }
    let rolling = |settings| json!({"type": "RollingUpdate", "rollingUpdate": settings});
    expect(
        "updateStrategy",
        &[rolling(json!({"partition": 0})), rolling(json!({"partition": 0, "maxUnavailable": 1}))],
        one_at_a_time,
    )?;
    expect("podManagementPolicy", &[json!("Parallel")], "members must be able to recover together")?;
    expect("serviceName", &[json!(fleet.peer_service_name())], "members find each other under the peer Service")?;
    expect("ordinals", &[Value::Null, json!({"start": 0})], "other ordinals would leave the members' disks behind")?;
    expect("volumeClaimTemplates", &[claim_templates(fleet, options)], "the disks follow spec.storage")
}

fn claim_templates(fleet: &CelldFleet, options: &Options) -> Value {
    if fleet.layout() != Layout::Persistent {
        return Value::Null;
    }
    let storage = &fleet.spec.storage;
    json!([{
        "metadata": {
            "name": names::DATA_VOLUME,
            "labels": fleet.owner_label(),
            "annotations": {names::STORAGE_RESERVATION: reservation::name_for(fleet)},
        },
        "spec": {
            "accessModes": [options.claim_access_mode()],
            "storageClassName": storage.storage_class_name,
            "resources": {"requests": {"storage": format!("{}Gi", storage.size_gib)}},
        },
    }])
}
