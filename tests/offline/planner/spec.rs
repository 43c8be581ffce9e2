//! A stored spec is held to the guard and to the rules for new values, even if no webhook has seen it.

use celld_api::fleet::Part;
use celld_model::Target;
use serde_json::json;

use super::{Scenario, check};

const RESTORES: &str = "create the NetworkPolicy shop";

#[test]
fn only_new_egress_needs_consent() {
    fn open_metadata(it: &mut Scenario, port: u16) {
        it.edit(json!({"egress": [{"to": {"cidr": "169.254.169.254/32"}, "ports": [{"port": port}]}]}));
    }
    fn open_with_consent(it: &mut Scenario) {
        let withheld = it.policies.consent.clone();
        it.policies.consent = serde_json::from_value(json!({"metadataEgress": ["fleets"]})).unwrap();
        open_metadata(it, 53);
        assert_eq!(it.reconcile(), ["update the NetworkPolicy shop"]);
        it.policies.consent = withheld;
    }
    check(&[
        ("there is no consent", |it| open_metadata(it, 53), &[], "InvalidConfiguration: spec.egress[0].to.cidr"),
        (
            "the NetworkPolicy is deleted, and so restored, while there is no consent",
            |it| {
                open_metadata(it, 53);
                it.state.observed.children.remove(&Part::NetworkPolicy);
                assert_eq!(it.reconcile(), [RESTORES]);
            },
            &[],
            "consent.metadataEgress",
        ),
        (
            "a network that was open without its metadata address is asked for whole",
            |it| {
                it.edit(json!({"egress": [{"to": {"cidr": "169.254.0.0/16"}, "ports": [{"port": 80}]}]}));
                assert_eq!(it.reconcile(), ["update the NetworkPolicy shop"]);
                let kafka = json!({"brokers": ["broker:80"], "egress": {"cidr": "169.254.0.0/16"}});
                it.edit(json!({"export": {"sink": "Kafka", "kafka": kafka}}));
            },
            &[],
            "consent.metadataEgress",
        ),
        (
            "the consent is withdrawn, and the NetworkPolicy is deleted",
            |it| {
                open_with_consent(it);
                it.state.observed.children.remove(&Part::NetworkPolicy);
            },
            &[RESTORES],
            "Provisioned",
        ),
        (
            "the consent is withdrawn, and something else is edited",
            |it| {
                open_with_consent(it);
                it.edit(json!({"podLabels": {"team": "web"}}));
            },
            &["update with 3 members and partition 3", "set the partition to 2"],
            "",
        ),
        ("the consent is withdrawn", open_with_consent, &[], "Provisioned"),
        (
            "another port is asked for after that",
            |it| {
                open_with_consent(it);
                open_metadata(it, 80);
            },
            &[],
            "consent.metadataEgress",
        ),
    ]);
}

#[test]
fn a_persistent_fleet_on_stock_celld_goes_on_but_none_starts_on_it_or_moves_to_it() {
    fn stock() -> String {
        format!("ghcr.io/denoland/celld@sha256:{}", "5".repeat(64))
    }
    fn use_stock(it: &mut Scenario) {
        it.edit(json!({"runtimeImage": stock()}));
    }
    let mut moving = Scenario::running();
    use_stock(&mut moving);
    assert_eq!([moving.reconcile(), moving.reconcile()], [[""; 0]; 2]);
    assert!(moving.message().contains("can lose acknowledged writes"), "{}", moving.message());

    // A member still runs this image, so the edit is a revert.
    let mut reverting = Scenario::running();
    use_stock(&mut reverting);
    reverting.pod(0).image_digest = Some("5".repeat(64));
    reverting.reconcile();
    assert!(!reverting.message().contains("InvalidConfiguration"), "{}", reverting.message());

    let mut running = Scenario::running();
    use_stock(&mut running);
    let workload = std::sync::Arc::make_mut(running.state.observed.children.get_mut(&Part::Workload).unwrap());
    workload
        .spec
        .edit(|spec| spec["template"]["spec"]["containers"][0]["image"] = stock().replace("denoland", "mirror").into());
    running.reconcile();
    assert!(!running.message().contains("InvalidConfiguration"), "{}", running.message());

    let mut new = Scenario::new();
    use_stock(&mut new);
    assert_eq!(new.reconcile(), [""; 0]);
    assert!(new.message().contains("can lose acknowledged writes"), "{}", new.message());
}

#[test]
fn a_member_gets_the_name_label_and_a_refusal_blocks_nothing() {
    check(&[
        (
            "it lacks it",
            |it| it.pod(1).lacks_name_label = true,
            &["label the Pod shop-1 with the fleet's name"],
            "Provisioned",
        ),
        (
            "the Role lacks patch",
            |it| {
                it.pod(1).lacks_name_label = true;
                it.refused.push(Target::PodLabel);
            },
            &[],
            "Provisioned",
        ),
    ]);
}

#[test]
fn further_dns_servers_are_added_outside_the_rollout_even_to_an_unready_fleet() {
    let mut it = Scenario::running();
    it.crash(1);
    super::objects::edit(&mut it, Part::NetworkPolicy).spec.edit(celld_model::additions::remove_additions);
    // A fleet of the Go operator has no record, so any other difference would wait until it is Ready.
    it.fleet().status.as_mut().unwrap().rollout.as_mut().unwrap().record.spec.clear();
    it.restart_operator();
    assert_eq!(it.reconcile(), ["update the NetworkPolicy shop"]);
}

#[test]
fn a_dns_server_that_a_plugin_adds_is_no_addition_of_the_built_in() {
    let mut spec = Scenario::running().state.observed.children[&Part::NetworkPolicy].spec.read();
    let own = json!({"ipBlock": {"cidr": "169.254.20.10/32"}});
    spec["egress"][1]["to"].as_array_mut().unwrap().push(own.clone());
    let kube_dns = spec["egress"][1]["to"][0].clone();
    celld_model::additions::remove_additions(&mut spec);
    assert_eq!(spec["egress"][1]["to"], json!([kube_dns, own]));
}

#[test]
fn admission_lets_an_unready_fleet_go_back_to_stock_celld() {
    let refuses = |ready_replicas: i32| {
        let mut it = Scenario::running();
        it.fleet().status.as_mut().unwrap().ready_replicas = ready_replicas;
        let old = it.fleet().clone();
        it.edit(json!({"runtimeImage": format!("ghcr.io/denoland/celld@sha256:{}", "5".repeat(64))}));
        let operation = celld_sandbox::validation::Operation::Update;
        let request = celld_policy::Request::for_fleet(it.state.observed.now, operation, it.fleet(), Some(&old), []);
        let mut recorder = celld_policy::record::Recorder::disabled();
        celld_policy::validate(&it.policies.validation, &request, &mut recorder).0[0].is_error
    };
    assert_eq!([3, 2].map(refuses), [true, false]);
}
