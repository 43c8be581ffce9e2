//! Failures of a configuration or of its plugins never affect a running fleet.

use std::time::Duration;

use anyhow::ensure;
use celld_catalog::{ComponentDigest, source};
use celld_testbed::{
    Access, Fault, POLICIES, Proxy, Registry,
    guests::{self, PLACEMENT},
};
use serde_json::{Value, json};

use crate::{
    clusters::{child_writes, eventually},
    fleet::{Fleet, condition},
    installation::{Installation, policy, wait_for_plugin},
    support::{merged, persistent},
};

const REJECTED: &str = "ConfigurationRejected";

/// A fleet whose Pod template comes from a plugin in a registry, so that any fallback would restart it.
struct Setup {
    installation: Installation,
    registry: Registry,
    proxy: Proxy,
    fleet: Fleet,
    good: Value,
    pods: Vec<Value>,
    writes: usize,
}

impl Setup {
    fn new() -> Self {
        let mut installation = Installation::new();
        let registry = Registry::start(Access::Open).unwrap();
        let proxy = Proxy::start(&registry).unwrap();
        let good = json!({
            "plugins": {"stage": {"oci": registry.oras_push("stage", PLACEMENT, None).unwrap(), "settings": {"labels": {"team": "web"}}}},
            "bindings": [{"render": ["builtin", "stage"]}],
            "registries": {&registry.host: {"plainHttp": true}, &proxy.host: {"plainHttp": true}},
        });
        installation.configure(&good);
        installation.start("first-cache");
        installation.wait_for_event("ConfigurationLoaded", "");
        let fleet = Fleet::running(&installation.fleets, "shop", persistent());
        assert_eq!(fleet.workload()["spec"]["template"]["metadata"]["labels"]["team"], "web");
        let pods = fleet.uids("pods");
        let writes = child_writes(&installation.cluster, "fleets").len();
        Self { installation, registry, proxy, fleet, good, pods, writes }
    }

    /// Returns the good configuration with another version of the plugin, which is reached through the proxy.
    fn next(&self, version: u32) -> Value {
        self.with_reference(&self.proxy.route(&self.push(version)))
    }

    fn push(&self, version: u32) -> String {
        self.registry.oras_push("stage", &guests::variant(PLACEMENT, version), None).unwrap()
    }

    fn with_reference(&self, reference: &str) -> Value {
        merged(self.good.clone(), json!({"plugins": {"stage": {"oci": reference}}}))
    }

    /// Makes the operator reconcile the fleet again, checks that no object was changed, and returns the new status.
    fn reconcile(&self) -> Value {
        let flag = self.fleet.get()["spec"]["maintenance"]["allowCoordinatedDowntime"] != true;
        self.fleet.edit(json!({"maintenance": {"allowCoordinatedDowntime": flag}}));
        let status = self.fleet.status_where("another look", |_| true);
        assert_eq!(
            (self.fleet.uids("pods"), child_writes(&self.installation.cluster, "fleets").len()),
            (self.pods.clone(), self.writes)
        );
        status
    }

    #[track_caller]
    fn assert_rejected(&self, words: &str) {
        self.installation.wait_for_event(REJECTED, words);
        assert_eq!(self.installation.gauge("celld_operator_configuration_rejected"), 1);
        wait_for_plugin(&self.fleet, "stage", PLACEMENT);
        let status = self.reconcile();
        assert_eq!(condition(&status, "PolicyReady")["status"], "True", "{words}");
        assert_eq!(policy(&status, "stage")["digest"], json!(ComponentDigest::of(PLACEMENT)), "{words}");
    }
}

#[test]
fn a_failing_registry_leaves_the_last_good_configuration_in_force() {
    let setup = Setup::new();
    let Setup { installation, proxy, .. } = &setup;
    for (version, (fault, words)) in (1..).zip([
        (Fault::Status(401), "it asks for credentials"),
        (Fault::Status(404), "it has no manifest"),
        (Fault::Status(429), "status 429"),
        (Fault::Status(500), "status 500"),
        (Fault::Alters("manifests"), "it sent bytes with the digest"),
        (Fault::Endless, "the layer is over its limit"),
        (Fault::Alters("blobs"), "it sent bytes with the digest"),
        (Fault::Silent, "it did not answer within 2s"),
    ]) {
        let timeout = if matches!(fault, Fault::Silent) { "2s" } else { "1m" };
        // The good configuration goes in between, or a retry of the last one could load under the next fault.
        installation.configure(&setup.good);
        if version > 1 {
            installation.wait_for_event("ConfigurationLoaded", "");
        }
        proxy.set(fault);
        installation
            .configure(&merged(setup.next(version), json!({"registries": {&proxy.host: {"timeout": timeout}}})));
        setup.assert_rejected(words);
    }

    // Without the header, the first retry would come after one second.
    proxy.set(Fault::Busy("8".to_owned()));
    installation.configure(&setup.next(0));
    installation.wait_for_event(REJECTED, "asks for a pause of 8s");
    let refused_at = proxy.requests().last().unwrap().at;
    proxy.set(Fault::None);
    wait_for_plugin(&setup.fleet, "stage", &guests::variant(PLACEMENT, 0));
    assert!(proxy.requests()[0].at - refused_at >= Duration::from_secs(8));
    setup.reconcile();
    assert_eq!(installation.gauge("celld_operator_configuration_rejected"), 0);
}

#[test]
fn a_bad_plugin_or_document_leaves_the_last_good_configuration_in_force() {
    let mut setup = Setup::new();
    let Setup { installation, registry, .. } = &setup;
    let with_source = |source: Value| {
        let mut config = setup.good.clone();
        config["plugins"]["stage"] = source;
        config
    };
    let other = guests::variant(PLACEMENT, 1);
    let (forged, unsigned) = (setup.push(2), setup.push(3));
    registry.cosign("stranger", &["sign", &forged]).unwrap();
    // 900 MiB of zeros.
    let bomb = source::pack(&vec![0; 1 << 20]).unwrap().repeat(900);
    for (config, words) in [
        (
            merged(
                setup.with_reference(&forged),
                json!({"signatures": {"publicKeys": [registry.public_key("team").unwrap()]}}),
            ),
            "none of its signatures is valid",
        ),
        (with_source(installation.store("swapped", guests::WASI_USER, &other)), "correct the file or the digest"),
        (with_source(installation.store("bomb", &bomb, &other)), "module limit of 8Mi"),
        (with_source(installation.store("cut", &source::pack(&other).unwrap()[..5000], &other)), "damaged gzip"),
        (with_source(installation.store("text", b"text", b"text")), "it is not WebAssembly"),
        (
            with_source(json!({"configMap": {"name": "absent", "key": "a"}, "digest": ComponentDigest::of(&other)})),
            "celld-system/absent does not exist",
        ),
        (
            merged(setup.good.clone(), json!({"plugins": {"stage": {"settings": {"lables": {}}}}})),
            "does not accept its settings",
        ),
        // These name the very component that is running.
        (
            setup.with_reference(&setup.good["plugins"]["stage"]["oci"].as_str().unwrap().replace("/stage", "/stgae")),
            "it has no manifest",
        ),
        (with_source(installation.store("renamed", &other, PLACEMENT)), "and not sha256:"),
        (merged(setup.good.clone(), json!({"binding": []})), "did you mean bindings?"),
    ] {
        installation.configure(&config);
        setup.assert_rejected(words);
    }
    installation.cluster.configure("").unwrap();
    setup.assert_rejected("the configuration is empty");

    setup.registry.stop();
    setup.installation.configure(&setup.with_reference(&unsigned));
    setup.assert_rejected("it cannot be reached");

    setup.installation.home.patch("configmaps", celld_catalog::Saved::CONFIG_MAP, &json!({"immutable": true})).unwrap();
    setup.installation.configure(&merged(
        setup.good.clone(),
        json!({"plugins": {"stage": {"settings": {"labels": {"team": "new"}}}}}),
    ));
    setup.assert_rejected("it cannot be saved");
}

#[test]
fn the_last_good_configuration_outlasts_a_restart_with_an_empty_cache() {
    let mut setup = Setup::new();
    setup.installation.cluster.configure("plugins: [unclosed").unwrap();
    setup.assert_rejected("-policies:1");
    setup.installation.start("second-cache");
    setup.assert_rejected("-policies:1");

    setup.installation.home.delete("configmaps", POLICIES).unwrap();
    setup.assert_rejected("it does not exist");
    setup.installation.start("third-cache");
    setup.assert_rejected("it does not exist");

    // With nothing saved either, no plugin is loaded. A running operator would write the ConfigMap again.
    setup.installation.operator = None;
    setup.installation.home.delete("configmaps", celld_catalog::Saved::CONFIG_MAP).unwrap();
    setup.installation.start("third-cache");
    setup.installation.wait_for_event(REJECTED, "No fleet is rendered, autoscaled or healed");
    assert_eq!(condition(&setup.reconcile(), "PolicyReady")["reason"], "PluginUnavailable");
    setup.installation.configure(&setup.good);
    wait_for_plugin(&setup.fleet, "stage", PLACEMENT);
    setup.reconcile();
    assert!(setup.installation.cluster.operator_requests().unwrap().iter().all(|request| request.code != 403));
}

#[test]
fn a_restart_during_an_outage_uses_the_cache_or_holds_and_recovers() {
    let mut setup = Setup::new();
    setup.registry.stop();
    setup.installation.start("first-cache");
    assert_eq!(condition(&setup.reconcile(), "PolicyReady")["status"], "True");

    let entry = format!("first-cache/sha256-{}", celld_registry::Sha256::of(PLACEMENT).hex());
    std::fs::write(setup.installation.cluster.folder().join(entry), &PLACEMENT[..1000]).unwrap();
    for cache in ["first-cache", "empty-cache"] {
        setup.installation.start(cache);
        setup.installation.wait_for_event("PluginUnavailable", "it cannot be reached");
        assert!(
            setup.installation.is_ready() && setup.installation.gauge("celld_plugin_loaded{plugin=\"stage\"}") == 0
        );
        assert_eq!(condition(&setup.reconcile(), "PolicyReady")["reason"], "PluginUnavailable");
    }
    // This fails for the same cause as the good one, and must not take its place: the plugin has no signature.
    let keys = json!({"signatures": {"publicKeys": [setup.registry.public_key("team").unwrap()]}});
    setup.installation.configure(&merged(setup.good.clone(), keys));
    setup.installation.wait_for_event(REJECTED, "it cannot be reached");
    setup.registry.resume().unwrap();
    wait_for_plugin(&setup.fleet, "stage", PLACEMENT);
    setup.reconcile();
    eventually("the gauge", || {
        ensure!(setup.installation.gauge("celld_plugin_loaded{plugin=\"stage\"}") == 1);
        Ok(())
    });
}
