//! Changes of policy across five fleets.

use std::{path::Path, process::Command};

use anyhow::ensure;
use celld_testbed::{POLICIES, PodFault, guests, output};
use serde_json::{Value, json};

use crate::{
    capacity,
    clusters::{child_writes, eventually},
    fleet::{CLAIMS, FLEETS, Fleet, condition},
    healing::{advance_minutes, object},
    installation::{Installation, policy},
    support::{self, PROGRAM, assert_has, items, merged, ordered, persistent, text},
};

/// Waves go against the order of the names, which is the order within one.
const NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];

struct Setup {
    installation: Installation,
    fleets: [Fleet; 5],
    stage: Value,
}

impl Setup {
    fn new(spec: &Value) -> Self {
        let mut installation = Installation::new();
        installation.configure(&json!({}));
        installation.start("cache");
        let fleets = NAMES.map(|name| {
            let ring = match name {
                "e" => "canary",
                "c" | "d" => "early",
                _ => "late",
            };
            let manifest =
                merged(support::fleet("fleets", name, spec.clone()), json!({"metadata": {"labels": {"ring": ring}}}));
            Fleet::from_manifest(&installation.fleets, &manifest)
        });
        for fleet in &fleets {
            fleet.settled();
        }
        let stage = installation.store("configurable", guests::CONFIGURABLE, guests::CONFIGURABLE);
        Self { installation, fleets, stage }
    }

    /// A render stage on every fleet that sets one field, in two waves and the rest.
    fn setting(&self, kind: &str, pointer: &str, rollout: Value) -> Value {
        let stage = merged(self.stage.clone(), json!({"settings": {"set": [[kind, pointer, "new"]]}}));
        merged(waves(rollout), json!({"plugins": {"stage": stage}, "bindings": [{"render": ["builtin", "stage"]}]}))
    }

    fn pods(&self) -> Vec<Vec<Value>> {
        self.fleets.iter().map(|fleet| fleet.uids("pods")).collect()
    }

    fn restarted_since(&self, before: &[Vec<Value>]) -> Vec<String> {
        let pairs = NAMES.iter().zip(self.pods()).zip(before);
        pairs.filter(|((_, now), before)| now != *before).map(|((name, _), _)| format!("fleets/{name}")).collect()
    }

    /// Waits for each fleet's `State` or `State Reason`, in the order of the names.
    #[track_caller]
    fn wait_for_states(&self, expected: [&str; 5]) {
        eventually(&format!("{expected:?}"), || {
            let describe = |fleet: &Value| {
                let rollout = &fleet["status"]["rollout"];
                format!("{} {}", text(&rollout["state"]), text(&rollout["reason"])).trim().to_owned()
            };
            let seen: Vec<_> = self.installation.fleets.list(FLEETS)?.iter().map(describe).collect();
            ensure!(seen == expected, "{seen:?}");
            Ok(())
        });
    }

    /// The rollout's Events in order, each as the fleet and what it did.
    fn history(&self) -> Vec<String> {
        let mut events = self.installation.fleets.list("events").unwrap();
        events.sort_by_key(|event| text(&event["eventTime"]).to_owned());
        let describe = |event: &Value| {
            Some(format!("{} {}", text(&event["regarding"]["name"]), text(&event["reason"]).strip_prefix("Rollout")?))
        };
        events.iter().filter_map(describe).collect()
    }
}

fn waves(rollout: Value) -> Value {
    let wave = |name: &str| json!({"name": name, "match": {"labels": {"ring": name}}});
    json!({"rollout": merged(json!({"waves": [wave("canary"), wave("early")]}), rollout)})
}

const LABEL: &str = "/spec/template/metadata/labels/team";

#[test]
fn a_good_change_moves_one_fleet_at_a_time_in_wave_order_as_planned_and_outlasts_a_kill() {
    let mut setup = Setup::new(&ordered());
    let mut config = setup.setting("StatefulSet", LABEL, json!({}));
    config["rollout"]["waves"][0]["soak"] = "15s".into();
    config["bindings"]
        .as_array_mut()
        .unwrap()
        .insert(0, json!({"match": {"labels": {"exempt": "yes"}}, "render": ["builtin"]}));
    setup.fleets[1].patch_metadata(json!({"labels": {"exempt": "yes"}}));
    let (before, writes) = (setup.pods(), child_writes(&setup.installation.cluster, "fleets").len());
    let plan = setup.installation.command("plan --config new.yaml -o json", &config).ends(0, &[]).json();
    assert_eq!(plan["restarts"], json!(["fleets/e", "fleets/c", "fleets/d", "fleets/a"]));
    assert_eq!(child_writes(&setup.installation.cluster, "fleets").len(), writes);

    setup.installation.configure(&config);
    setup.wait_for_states(["Waiting EarlierWave", "Current", "Waiting EarlierWave", "Waiting EarlierWave", "Soaking"]);
    setup.wait_for_states(["Waiting EarlierWave", "Current", "Rolling", "Waiting NoSlot", "Current"]);
    setup.installation.operator = None;
    assert_eq!(policy(&setup.fleets[3].get()["status"], "stage")["state"], "Waiting");
    setup
        .installation
        .command("rollout status", &config)
        .ends(0, &["fleets/c  early      Rolling", "is under way: 2 of 5 fleets"]);
    // Going back now would restart only the fleets that have moved.
    let back = setup.installation.command("plan --config new.yaml -o json", &json!({})).json();
    assert_eq!(back["restarts"], json!(["fleets/c", "fleets/e"]));

    setup.installation.start("cache");
    let mut terminal = Command::new("script");
    terminal.args(["-qec", &format!("{PROGRAM} rollout status --watch"), "/dev/null"]);
    terminal.env("KUBECONFIG", setup.installation.cluster.kubeconfig()).env("TERM", "xterm");
    assert_has(&output(&mut terminal, "").unwrap(), &["====] 5/5 fleets", "fleets/a: Rolling", "is finished: 5 of 5"]);

    let expected_events: Vec<_> =
        ["e", "c", "d", "a"].iter().flat_map(|name| [format!("{name} Started"), format!("{name} Finished")]).collect();
    // The kill may have fallen between a status and its Event.
    let history = setup.history();
    assert_eq!(
        expected_events
            .iter()
            .filter(|event| *event != "c Started" || history.contains(event))
            .cloned()
            .collect::<Vec<_>>(),
        history
    );
    let mut planned: Vec<_> = items(&plan["restarts"]).iter().map(text).collect();
    planned.sort_unstable();
    assert_eq!(setup.restarted_since(&before), planned);
}

#[test]
fn a_standby_goes_on_with_the_rollout_where_the_leader_left_it() {
    let setup = Setup::new(&crate::preview::single());
    let flags = ["--network-policy-enforced", "--config-map", POLICIES];
    let _standby =
        setup.installation.cluster.start_replica("standby", Path::new(PROGRAM), &flags, "standing by").unwrap();
    let mut config = setup.setting("Deployment", LABEL, json!({}));
    config["rollout"]["waves"][0]["soak"] = "20s".into();
    setup.installation.configure(&config);
    let later = "Waiting EarlierWave";
    setup.wait_for_states([later, later, later, later, "Soaking"]);

    setup.installation.operator.as_ref().unwrap().signal("TERM").unwrap();
    setup.wait_for_states(["Current"; 5]);
    let expected_events =
        ["c", "d", "a", "b"].map(|name| [format!("{name} Started"), format!("{name} Finished")]).concat();
    eventually("one turn for each fleet, in order", || {
        let history = setup.history();
        ensure!(
            history.ends_with(&expected_events) && history.iter().filter(|it| *it == "e Started").count() == 1,
            "{history:?}"
        );
        Ok(())
    });
    for fleet in &setup.fleets {
        let workload = fleet.workload();
        assert_eq!((workload.pointer(LABEL), &workload["metadata"]["generation"]), (Some(&json!("new")), &json!(2)));
    }
}

#[test]
fn a_bad_node_selector_stops_at_one_member_costs_no_disk_and_its_revert_heals_it_first() {
    let mut setup = Setup::new(&persistent());
    let [a, .., canary] = &setup.fleets;
    // Its disks are then older than its Pods, so that nothing but the change protects them.
    advance_minutes(&setup.installation.cluster, canary, 60);
    let (before, disks) = (setup.pods(), canary.uids(CLAIMS));
    let rules = json!({"progressDeadline": "20s"});
    setup.installation.configure(&setup.setting("StatefulSet", "/spec/template/spec/nodeSelector/pol", rules.clone()));
    let halted =
        ["Waiting Halted", "Waiting Halted", "Waiting Halted", "Waiting Halted", "Stalled ProgressDeadlineExceeded"];
    setup.wait_for_states(halted);
    assert_eq!(setup.restarted_since(&before), ["fleets/e"]);
    assert_eq!(canary.uids("pods")[..2], before[4][..2]);
    assert_has(&object(canary, "pods", "e-2")["status"].to_string(), &["Unschedulable"]);
    setup
        .installation
        .command("rollout status --watch", &rules)
        .ends(1, &["is halted", "halted by the fleet fleets/e"]);
    assert_eq!(setup.installation.gauge("celld_operator_rollout_halted"), 1);

    advance_minutes(&setup.installation.cluster, canary, 600);
    assert_has(&canary.wait_for_reason("MemberUnschedulable"), &["e-2"]);
    // A waiting fleet scales and heals on the objects that it has, and its owner's edit waits.
    a.scale(4);
    a.has_members(4);
    let lost = a.uids(CLAIMS)[0].clone();
    setup.installation.cluster.nodes.lose_disk("fleets", "data-a-0");
    a.status_where("a fresh disk", |status| !a.uids(CLAIMS).contains(&lost) && status["readyReplicas"] == 4);
    let template = a.workload()["spec"]["template"].clone();
    a.edit(json!({"maintenance": {"restartToken": "mine"}}));
    assert_has(&a.wait_for_reason("RolloutHalted"), &["fleets/e", "own edit waits"]);

    setup.installation.start("cache");
    let [a, .., canary] = &setup.fleets;
    a.edit(json!({"maintenance": {"allowCoordinatedDowntime": true}}));
    a.wait_for_reason("RolloutHalted");
    setup.wait_for_states(halted);
    assert_eq!((a.workload()["spec"]["template"].clone(), canary.uids(CLAIMS)), (template.clone(), disks.clone()));

    setup.installation.configure(&waves(json!({})));
    setup.wait_for_states(["Current"; 5]);
    canary.settled();
    a.status_where("its own edit", |_| a.workload()["spec"]["template"] != template);
    assert_eq!(canary.uids(CLAIMS), disks);
    assert_eq!(setup.restarted_since(&before), ["fleets/a", "fleets/e"]);
    let own: Vec<_> = setup.history().into_iter().filter(|event| event != "a Halted").collect();
    assert_eq!(own, ["e Started", "e Stalled", "e Recovering", "e Finished"]);
}

#[test]
fn a_skipped_wave_still_soaks_a_revert_passes_a_halt_and_pausing_the_stalled_fleet_ends_it() {
    let setup = Setup::new(&merged(crate::preview::single(), ordered()));
    let [.., first, stuck, canary] = &setup.fleets;
    // Any fleet of the next wave may be the one that soaks, so this fleet gets a later wave to itself.
    stuck.patch_metadata(json!({"labels": {"ring": "second"}}));
    let has_label = |fleet: &Fleet| fleet.workload().pointer(LABEL).is_some();
    let later = "Waiting EarlierWave";
    let paused = "Skipped FleetPaused";
    let halted = "Waiting Halted";
    let stalled = "Stalled ProgressDeadlineExceeded";
    let rings = ["canary", "early", "second"].map(|name| json!({"name": name, "match": {"labels": {"ring": name}}}));
    let rules = json!({"progressDeadline": "5s", "waves": rings});
    let change = setup.setting("StatefulSet", LABEL, rules.clone());
    canary.edit(json!({"maintenance": {"paused": true}}));
    let mut with_soak = change.clone();
    with_soak["rollout"]["waves"][0]["soak"] = "1h".into();
    setup.installation.configure(&with_soak);
    setup.wait_for_states([later, later, "Soaking", later, paused]);
    assert_eq!(first.get()["status"]["rollout"]["wave"], "canary");

    // This member does not come back under any pipeline, as if its namespace were over a quota.
    setup.installation.cluster.nodes.break_member("fleets", "d-0", PodFault::SlowStart);
    setup.installation.configure(&change);
    setup.wait_for_states([halted, halted, "Current", stalled, paused]);
    setup.installation.configure(&waves(rules));
    first.status_where("the revert", |_| !has_label(first));
    setup.wait_for_states(["Current", "Current", "Current", stalled, "Current"]);

    setup.installation.configure(&change);
    setup.fleets[0].status_where("the halt", |status| status["rollout"]["reason"] == "Halted");
    stuck.edit(json!({"maintenance": {"paused": true}}));
    setup.fleets[0].status_where("its turn", |_| has_label(&setup.fleets[0]));
}

#[test]
fn a_network_policy_waits_too_and_paused_unready_and_edited_fleets_take_no_slot() {
    let setup = Setup::new(&ordered());
    let [paused, unready, edited, plain, canary] = &setup.fleets;
    paused.edit(json!({"maintenance": {"paused": true}}));
    setup.installation.cluster.nodes.crash_member("fleets", "b-0");
    unready.status_where("a member down", |status| status["readyReplicas"] == 2);
    let (before, is_changed) =
        (setup.pods(), |fleet: &Fleet| fleet.child("networkpolicies")["metadata"]["labels"]["team"] == "new");
    let config = |is_paused| setup.setting("NetworkPolicy", "/metadata/labels/team", json!({"paused": is_paused}));
    let forecast = setup.installation.command("plan --config new.yaml --deny-restarts", &config(true));
    forecast.ends(
        0,
        &[
            "fleets/a (wave remaining) changes later, because it is paused",
            "b (wave remaining) changes later, because it is not ready",
        ],
    );
    setup.installation.configure(&config(true));
    setup.wait_for_states([
        "Skipped FleetPaused",
        "Skipped FleetNotReady",
        "Waiting Paused",
        "Waiting Paused",
        "Waiting Paused",
    ]);

    // Neither a count nor a label that changes no object is an edit.
    plain.scale(4);
    plain.patch_metadata(json!({"labels": {"release": "2"}}));
    plain.has_members(4);
    edited.edit(json!({"maintenance": {"restartToken": "mine"}}));
    edited.status_where("its turn", |status| status["rollout"]["state"] == "Rolling");
    setup.wait_for_states([
        "Skipped FleetPaused",
        "Skipped FleetNotReady",
        "Current",
        "Waiting Paused",
        "Waiting Paused",
    ]);
    assert_eq!(setup.fleets.each_ref().map(is_changed), [false, false, true, false, false]);
    assert_eq!(setup.installation.command("rollout status -o json", &json!({})).json()["state"], "Paused");

    setup.installation.configure(&config(false));
    setup.wait_for_states(["Skipped FleetPaused", "Skipped FleetNotReady", "Current", "Current", "Current"]);
    assert_eq!(setup.history(), ["c Finished", "e Started", "e Finished", "d Started", "d Finished"]);
    setup
        .installation
        .command("rollout status", &json!({}))
        .ends(0, &["is finished: 3 of 5 fleets are current, 2 skipped"]);
    paused.edit(json!({"maintenance": {"paused": false}}));
    setup.installation.cluster.nodes.fix_member("fleets", "b-0");
    setup.wait_for_states(["Current"; 5]);
    assert!(setup.fleets.iter().all(is_changed) && canary.uids("pods") == before[4]);
}

#[test]
fn capacity_swaps_follow_the_waves_across_a_restart_and_a_failing_one_goes_no_further() {
    let mut setup = Setup::new(&merged(ordered(), capacity::policy("Shadow")));
    let config = |settings: Value, soak: &str| {
        let plugin = merged(setup.stage.clone(), json!({"settings": settings}));
        let mut config = merged(
            waves(json!({"progressDeadline": "5s"})),
            json!({"plugins": {"sizer": plugin}, "bindings": [{"capacity": "sizer"}]}),
        );
        config["rollout"]["waves"][0]["soak"] = soak.into();
        config
    };
    let configs = [
        config(json!({"target": 4}), "1s"),
        config(json!({"target": 5}), "1h"),
        config(json!({"decline": "no"}), "1h"),
        config(json!({"target": 5}), "1s"),
    ];
    let [first, soaking, failing, last] = &configs;
    let wants = |fleet: &Fleet, count: u32| {
        fleet.status_where("a count", |status| status["capacity"]["desiredReplicas"] == count)
    };
    let waiting =
        |canary| ["Waiting EarlierWave", "Waiting EarlierWave", "Waiting EarlierWave", "Waiting EarlierWave", canary];
    setup.installation.configure(first);
    setup.fleets.iter().for_each(|fleet| drop(wants(fleet, 4)));
    setup.wait_for_states(["Current"; 5]);
    let writes = child_writes(&setup.installation.cluster, "fleets").len();

    setup.installation.configure(soaking);
    wants(&setup.fleets[4], 5);
    setup.wait_for_states(waiting("Soaking"));
    setup.installation.start("empty-cache");
    setup.installation.configure(failing);
    setup.wait_for_states([
        "Waiting Halted",
        "Waiting Halted",
        "Waiting Halted",
        "Waiting Halted",
        "Stalled PluginFailed",
    ]);
    for fleet in &setup.fleets[..4] {
        let status = fleet.get()["status"].clone();
        assert!(
            status["capacity"]["desiredReplicas"] == 4 && condition(&status, "PolicyReady")["status"] == "True",
            "{status}"
        );
    }

    setup.installation.configure(last);
    setup.fleets.iter().for_each(|fleet| drop(wants(fleet, 5)));
    assert_eq!(child_writes(&setup.installation.cluster, "fleets").len(), writes);
    eventually("the earlier configurations to go", || {
        let saved = setup.installation.home.get("configmaps", celld_catalog::Saved::CONFIG_MAP)?.unwrap();
        ensure!(saved["data"].get("earlier.json").is_none());
        Ok(())
    });
}

#[test]
fn what_another_operator_rendered_is_changed_by_a_rollout() {
    let mut setup = Setup::new(&ordered());
    setup.installation.operator = None;
    // One has no record, as after the Go operator. The flag stands for an upgrade: it changes each template.
    setup.installation.fleets.patch(FLEETS, "a/status", &json!({"status": {"rollout": null}})).unwrap();
    for fleet in &setup.fleets {
        fleet.patch_metadata(json!({"labels": {"chart": "2"}}));
    }
    let _operator = crate::clusters::start_operator(&setup.installation.cluster, &["--local-test"]);
    eventually("two turns", || {
        let history = setup.history();
        ensure!(history.len() >= 3, "{history:?}");
        Ok(())
    });
    let history = setup.history();
    assert!(history[0].ends_with("Started") && history[1] == history[0].replace("Started", "Finished"), "{history:?}");
    assert!(setup.fleets.iter().filter(|fleet| fleet.workload()["metadata"]["generation"] == 1).count() >= 3);
}
