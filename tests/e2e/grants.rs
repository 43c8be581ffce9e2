//! The chart grants exactly what the operator uses, by the API server's audit log.

use std::collections::BTreeSet;

use anyhow::ensure;
use celld_testbed::{Proxy, guests};
use serde_json::{Value, json};

use crate::{
    capacity,
    clusters::eventually,
    fleet::{CLAIMS, FLEETS, Fleet},
    healing::wait_for_new_disk,
    installation::Installation,
    preview,
    routing::{route_is, routed},
    seeding,
    support::{self, items, merged, ordered, persistent, rendered, text},
};

/// Returns what these roles grant, each as `verb group resource`.
pub fn of(objects: &[Value]) -> BTreeSet<String> {
    let each = |rule: &Value| {
        let pairs = items(&rule["resources"])
            .iter()
            .flat_map(|resource| items(&rule["verbs"]).iter().map(move |verb| (verb, resource)));
        pairs
            .map(|(verb, resource)| format!("{} {} {}", text(verb), text(&rule["apiGroups"][0]), text(resource)))
            .collect::<Vec<_>>()
    };
    objects.iter().flat_map(|object| items(&object["rules"])).flat_map(each).collect()
}

fn use_a_preview_and_leave_a_request_for_records(installation: &Installation) {
    let api = &installation.fleets;
    let request = json!({"apiVersion": "celld.eric.dev/v1alpha1", "kind": "CelldExplanation", "metadata": {"name": "left"}, "spec": {"name": "first"}});
    api.create("celldexplanations", &request).unwrap();
    let source = Fleet::running(api, "production", preview::single());
    Fleet::create(
        api,
        "pool",
        merged(
            preview::parent("grants", seeding::pool(&source)),
            json!({"runtimeImage": null, "storage": {"bucket": "grants-own"}}),
        ),
    );
    api.create(preview::POLICIES, &preview::policy(json!({"expiredGracePeriod": "0s"}))).unwrap();
    let spec = merged(seeding::seeded(), json!({"fleetRef": {"name": "pool"}, "ttlSeconds": 60}));
    preview::Preview::create(api, "brief", spec).is("Initializing", "SeedPending");
}

#[test]
fn every_grant_is_used_and_every_request_is_granted() {
    let mut installation = Installation::new();
    installation.install_webhook(json!({}));
    installation.cluster.install_extensions().unwrap();
    installation.configure(&json!({}));
    // The second start finds a Lease to take.
    installation.start("cache");
    installation.start("cache");
    let (api, digest) = (&installation.fleets, celld_catalog::ComponentDigest::of(guests::CONFIGURABLE));
    let remote = json!({"oci": format!("{}/a@{digest}", Proxy::closed_address().unwrap())});
    installation.configure(
        &json!({"plugins": {"remote": remote}, "bindings": [{"validation": ["remote"]}], "pullSecrets": ["registry"]}),
    );
    installation.wait_for_event("ConfigurationRejected", "cannot be reached");
    installation.configure(&json!({"bindings": []}));
    eventually("the webhook", || Ok(api.create(FLEETS, &support::fleet("fleets", "first", json!({})))?));

    use_a_preview_and_leave_a_request_for_records(&installation);
    let fleets = [("plain", capacity::policy("Shadow")), ("ordered", ordered()), ("shop", persistent())]
        .map(|(name, spec)| Fleet::running(api, name, spec));
    let [plain, _, shop] = &fleets;
    plain.status_where("a decision", |status| status["capacity"]["coveredReplicas"] == 3);
    let disks = shop.uids(CLAIMS);
    installation.cluster.nodes.detach_disk(&celld_testbed::volume_of(text(&disks[1])));
    shop.status_where("the member to go down", |status| status["readyReplicas"] == 2);
    installation.cluster.nodes.lose_disk("fleets", "data-shop-1");
    wait_for_new_disk(shop, &disks, 1);
    shop.edit(json!({"storage": {"sizeGiB": 11}}));
    shop.has_event("Normal Expanded");
    for (spec, reason) in
        [("{ingress: {className: edge}}", "AwaitingAddress"), ("{gateway: {name: edge}}", "AwaitingAcceptance")]
    {
        plain.edit(merged(routed(spec), json!({"mesh": {"istio": {}}})));
        route_is(plain, "Unknown", reason);
        plain.edit(json!({"routing": {"hostnames": ["other.example.com"]}}));
        plain.settled();
        plain.edit(json!({"routing": null}));
        route_is(plain, "True", "Disabled");
    }
    installation.cluster.nodes.crash_member("fleets", "shop-2");
    shop.edit(json!({"mesh": {"istio": {}}}));
    eventually("the transition", || {
        Ok(api.patch("peerauthentications", "shop-mesh", &json!({"spec": {"mtls": {"mode": "DISABLE"}}}))?)
    });
    shop.status_where("its repair", |_| shop.owned("peerauthentications")[0]["spec"].get("mtls").is_none());
    installation.cluster.nodes.fix_member("fleets", "shop-2");
    // Each object is compared again by a dry run of its update.
    for (fleet, resource) in [
        (plain, "deployments"),
        (shop, "statefulsets"),
        (shop, "services"),
        (shop, "networkpolicies"),
        (shop, "poddisruptionbudgets"),
    ] {
        api.patch(resource, &fleet.name, &json!({"metadata": {"labels": {"touched": "yes"}}})).unwrap();
    }
    for fleet in &fleets {
        fleet.edit(json!({"maintenance": {"allowCoordinatedDowntime": true}}));
        fleet.settled();
        fleet.delete();
    }

    let bare = installation.cluster.api("bare");
    bare.create("namespaces", &json!({"metadata": {"name": "bare"}})).unwrap();
    let stranded = Fleet::from_manifest(&bare, &support::fleet("bare", "shop", json!({})));
    stranded.wait_for_reason("NamespaceAccessDenied");
    bare.delete(FLEETS, "shop").unwrap();

    let values = json!({"fleetNamespaces": ["fleets"], "pluginPullSecrets": ["registry"], "rbac": {"aggregateClusterRoles": false}});
    let granted = of(&rendered(values));
    eventually("each grant to be used", || {
        let requests = installation
            .cluster
            .operator_requests()?
            .into_iter()
            .filter(|request| request.namespace != "bare" || request.code != 403);
        let (denied, used): (Vec<_>, Vec<_>) = requests.partition(|request| request.code == 403);
        assert!(denied.is_empty(), "{denied:?}");
        let used: BTreeSet<_> =
            used.iter().map(|request| format!("{} {} {}", request.verb, request.group, request.resource)).collect();
        ensure!(used == granted, "not used: {:?}; not granted: {:?}", &granted - &used, &used - &granted);
        Ok(())
    });
}
