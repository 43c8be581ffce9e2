//! Tests what the built-in renders for clusters without zones, with IPv6, or with load balancers that are not Pods.

use serde_json::{Value, json};

use crate::support::{Folder, fleet, items, merged, ordered, persistent, text, yaml};

struct Objects(Value);

fn render_with(flags: &str, metadata: Value, spec: Value) -> Objects {
    let fleet = merged(fleet("fleets", "shop", spec), json!({"metadata": metadata}));
    Objects(Folder::new().pipe(&format!("render -f - -o json {flags}"), &fleet.to_string()).json()["items"].take())
}

fn render(spec: Value) -> Objects {
    render_with("", json!({}), spec)
}

impl Objects {
    fn get(&self, kind: &str, name: &str) -> &Value {
        items(&self.0).iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name).unwrap()
    }

    fn template(&self) -> &Value {
        items(&self.0).iter().find_map(|object| object["spec"].get("template")).unwrap()
    }

    fn variable(&self, name: &str) -> &str {
        let mut variables = items(&self.template()["spec"]["containers"][0]["env"]).iter();
        variables.find(|variable| variable["name"] == name).map_or("", |variable| text(&variable["value"]))
    }
}

#[test]
fn a_fleet_without_zones_asks_nothing_of_a_nodes_zone() {
    for (layout, placement, separates_hosts) in [
        (json!({}), Value::Null, false),
        (ordered(), Value::Null, false),
        (persistent(), Value::Null, true),
        (ordered(), json!({"zones": null, "azCount": null, "mode": "Strict"}), true),
        (persistent(), json!({"zones": null, "azCount": null, "mode": "Relaxed"}), false),
    ] {
        let mut spec = layout.clone();
        spec["placement"] = placement;
        let objects = render(spec);
        let pod = &objects.template()["spec"];
        assert!(!pod["affinity"].to_string().contains("zone") && pod.get("schedulingGates").is_none(), "{layout}");
        assert_eq!(pod["topologySpreadConstraints"][0]["whenUnsatisfiable"], "ScheduleAnyway");
        let required = pod["affinity"]["podAntiAffinity"].get("requiredDuringSchedulingIgnoredDuringExecution");
        assert_eq!(required.is_some(), separates_hosts, "{layout}");
    }
}

#[test]
fn leaving_out_az_count_changes_no_object() {
    assert_eq!(render(json!({"placement": {"azCount": null}})).0, render(json!({})).0);
}

#[test]
fn the_pod_fields_of_the_spec_reach_the_template() {
    let fields = yaml(
        "{nodeSelector: {pool: cells}, tolerations: [{key: spot, operator: Exists, effect: NoSchedule}], priorityClassName: high,
          runtimeClassName: gvisor, imagePullSecrets: [{name: registry}]}",
    );
    let objects =
        render(merged(fields.clone(), json!({"podLabels": {"team": "web"}, "lifecycle": {"leaseSeconds": 30}})));
    for (key, value) in fields.as_object().unwrap() {
        assert_eq!(objects.template()["spec"][key], *value);
    }
    assert_eq!(
        (text(&objects.template()["metadata"]["labels"]["team"]), objects.variable("CELLD_TTL_MS")),
        ("web", "30000")
    );
}

#[test]
fn a_network_is_opened_without_the_metadata_addresses_in_it() {
    let objects = render(yaml(
        "{egress: [{to: {cidr: 100.64.0.0/10}, ports: [{port: 80}, {port: 53, protocol: UDP}]},
                   {to: {namespace: db, podLabels: {app: pg}}, ports: [{port: 5432}]}]}",
    ));
    let expected = "[{to: [{ipBlock: {cidr: 100.64.0.0/10, except: [100.100.100.200/32]}}], ports: [{protocol: TCP, port: 80}, {protocol: UDP, port: 53}]},
        {to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: db}}, podSelector: {matchLabels: {app: pg}}}], ports: [{protocol: TCP, port: 5432}]}]";
    assert_eq!(json!(items(&objects.get("NetworkPolicy", "shop")["spec"]["egress"])[4..]), yaml(expected));
}

#[test]
fn members_listen_and_advertise_in_the_clusters_family() {
    let addresses = |flags: &str, spec: Value| {
        let objects = render_with(flags, json!({}), spec);
        ["CELLD_ADDR", "CELLD_ADVERTISE", "CELLD_UNSAFE_PUBLIC_ADVERTISE"].map(|name| objects.variable(name)).join(" ")
    };
    assert_eq!(addresses("--ip-family=10.0.0.7", json!({})), "0.0.0.0:8080 $(POD_IP):8081 ");
    assert_eq!(addresses("--public-pod-addresses", json!({})), "0.0.0.0:8080 $(POD_IP):8081 1");
    assert_eq!(addresses("--ip-family=fd00::7", json!({})), "[::]:8080 [$(POD_IP)]:8081 1");
    assert_eq!(addresses("--ip-family=IPv6", persistent()), "[::]:8080 $(CELLD_NODE).shop-peers.fleets.svc:8081 ");
}

#[test]
fn only_a_bucket_member_may_be_evicted_while_it_is_unready() {
    let policy = |spec| render(spec).get("PodDisruptionBudget", "shop")["spec"]["unhealthyPodEvictionPolicy"].clone();
    assert_eq!(
        [json!({}), ordered(), persistent()].map(policy),
        [json!("AlwaysAllow"), json!("AlwaysAllow"), Value::Null]
    );
}

#[test]
fn a_load_balancer_is_admitted_by_its_networks() {
    let objects =
        render(yaml("{routing: {hostnames: [a.example.com], source: {cidrs: [35.191.0.0/16]}, gateway: {name: g}}}"));
    let expected = "[{from: [{ipBlock: {cidr: 35.191.0.0/16}}], ports: [{protocol: TCP, port: 8080}]}]";
    assert_eq!(objects.get("NetworkPolicy", "shop-routing")["spec"]["ingress"], yaml(expected));
}

#[test]
fn a_routes_timeout_outlasts_the_wake_of_a_preview() {
    let owner = json!({"apiVersion": "celld.eric.dev/v1alpha1", "kind": "CelldPreview", "name": "p", "uid": "1", "controller": true});
    let route = |is_preview: bool, routing: Value| {
        let base = yaml("{hostnames: [a.example.com], source: {namespace: edge, podLabels: {a: b}}}");
        let mut fleet = celld_sdk::testing::fleet(json!({"routing": merged(base, routing)}));
        fleet.metadata.owner_references = is_preview.then(|| vec![serde_json::from_value(owner.clone()).unwrap()]);
        let options = celld_model::Options { router_namespaces: vec!["fleets".to_owned()], ..Default::default() };
        let policies = crate::planner::BUILT_INS.select(celld_catalog::config::Subject::in_namespace("fleets"));
        let route =
            celld_policy::render_new(&policies, &fleet, &options).unwrap().objects.into_values().last().unwrap();
        let annotation = &route["metadata"]["annotations"]["nginx.ingress.kubernetes.io/proxy-read-timeout"];
        format!("{}{}", text(&route["spec"]["rules"][0]["timeouts"]["request"]), text(annotation))
    };
    for (is_preview, routing, expected) in [
        (false, "{gateway: {name: g}}", ""),
        (false, "{gateway: {name: g}, timeoutSeconds: 90}", "90s"),
        (true, "{gateway: {name: g}}", "0s"),
        (true, "{gateway: {name: g}, timeoutSeconds: 90}", "210s"),
        (false, "{ingress: {className: nginx}}", ""),
        (false, "{ingress: {className: nginx}, timeoutSeconds: 90}", "90"),
        (true, "{ingress: {className: nginx}}", "180"),
        (
            true,
            "{ingress: {className: nginx, annotations: {nginx.ingress.kubernetes.io/proxy-read-timeout: '7'}}}",
            "7",
        ),
        (true, "{ingress: {className: traefik}}", ""),
    ] {
        assert_eq!(route(is_preview, yaml(routing)), expected, "{routing}");
    }
}
