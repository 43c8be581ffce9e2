//! What can go wrong with a configuration and its plugins, and that none of it touches a running fleet.

use std::time::Duration;

use anyhow::ensure;
use celld_catalog::{ComponentDigest, source};
use celld_testbed::{
    Access, Fault, POLICIES, Proxy, Registry,
    guests::{self, PLACEMENT},
};
use serde_json::{Value, json};

use crate::{
    fleet::{Fleet, condition},
    platform::{Platform, policy, runs},
    support::{merged, persistent},
    world::{child_writes, eventually},
};

const REJECTED: &str = "ConfigurationRejected";

/// A fleet whose Pod template comes from a plugin in a registry, so that any fallback would restart it.
struct Scene {
    platform: Platform,
    registry: Registry,
    proxy: Proxy,
    fleet: Fleet,
    good: Value,
    pods: Vec<Value>,
    writes: usize,
}

impl Scene {
    fn new() -> Self {
        let (mut platform, registry) = (Platform::new(), Registry::start(Access::Open).unwrap());
        let proxy = Proxy::start(&registry).unwrap();
        let good = json!({
            "plugins": {"stage": {"oci": registry.oras_push("stage", PLACEMENT, None).unwrap(), "settings": {"labels": {"team": "web"}}}},
            "bindings": [{"render": ["builtin", "stage"]}],
            "registries": {&registry.host: {"plainHttp": true}, &proxy.host: {"plainHttp": true}},
        });
        platform.configure(&good);
        platform.start("first-cache");
        platform.tells("ConfigurationLoaded", "");
        let fleet = Fleet::running(&platform.fleets, "shop", persistent());
        assert_eq!(fleet.workload()["spec"]["template"]["metadata"]["labels"]["team"], "web");
        let (pods, writes) = (fleet.uids("pods"), child_writes(&platform.cluster, "fleets").len());
        Self { platform, registry, proxy, fleet, good, pods, writes }
    }

    /// The good configuration with another version of the plugin, which is reached through the proxy.
    fn next(&self, version: u32) -> Value {
        self.with_reference(&self.proxy.route(&self.push(version)))
    }

    fn push(&self, version: u32) -> String {
        self.registry.oras_push("stage", &guests::variant(PLACEMENT, version), None).unwrap()
    }

    fn with_reference(&self, reference: &str) -> Value {
        merged(self.good.clone(), json!({"plugins": {"stage": {"oci": reference}}}))
    }

    /// Has the operator look at the fleet again, and gives what it then says.
    fn look(&self) -> Value {
        let flag = self.fleet.get()["spec"]["maintenance"]["allowCoordinatedDowntime"] != true;
        self.fleet.edit(json!({"maintenance": {"allowCoordinatedDowntime": flag}}));
        let status = self.fleet.status_where("another look", |_| true);
        assert_eq!(
            (self.fleet.uids("pods"), child_writes(&self.platform.cluster, "fleets").len()),
            (self.pods.clone(), self.writes)
        );
        status
    }

    #[track_caller]
    fn keeps_the_last_good(&self, words: &str) {
        self.platform.tells(REJECTED, words);
        assert_eq!(self.platform.gauge("celld_operator_configuration_rejected"), 1);
        runs(&self.fleet, "stage", PLACEMENT);
        let status = self.look();
        assert_eq!(condition(&status, "PolicyReady")["status"], "True", "{words}");
        assert_eq!(policy(&status, "stage")["digest"], json!(ComponentDigest::of(PLACEMENT)), "{words}");
    }
}

#[test]
fn a_failing_registry_leaves_the_last_good_configuration_in_force() {
    let scene = Scene::new();
    let Scene { platform, proxy, .. } = &scene;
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
        platform.configure(&scene.good);
        if version > 1 {
            platform.tells("ConfigurationLoaded", "");
        }
        proxy.set(fault);
        platform.configure(&merged(scene.next(version), json!({"registries": {&proxy.host: {"timeout": timeout}}})));
        scene.keeps_the_last_good(words);
    }

    // Without the header, the first retry would come after one second.
    proxy.set(Fault::Busy("8".to_owned()));
    platform.configure(&scene.next(0));
    platform.tells(REJECTED, "asks for a pause of 8s");
    let refused_at = proxy.seen().last().unwrap().at;
    proxy.set(Fault::None);
    runs(&scene.fleet, "stage", &guests::variant(PLACEMENT, 0));
    assert!(proxy.seen()[0].at - refused_at >= Duration::from_secs(8));
    scene.look();
    assert_eq!(platform.gauge("celld_operator_configuration_rejected"), 0);
}

#[test]
fn a_bad_plugin_or_document_leaves_the_last_good_configuration_in_force() {
    let mut scene = Scene::new();
    let Scene { platform, registry, .. } = &scene;
    let with_source = |source: Value| {
        let mut config = scene.good.clone();
        config["plugins"]["stage"] = source;
        config
    };
    let other = guests::variant(PLACEMENT, 1);
    let (forged, unsigned) = (scene.push(2), scene.push(3));
    registry.cosign("stranger", &["sign", &forged]).unwrap();
    // 900 MiB of zeros.
    let bomb = source::pack(&vec![0; 1 << 20]).unwrap().repeat(900);
    for (config, words) in [
        (
            merged(
                scene.with_reference(&forged),
                json!({"signatures": {"publicKeys": [registry.public_key("team").unwrap()]}}),
            ),
            "none of its signatures is valid",
        ),
        (with_source(platform.store("swapped", guests::WASI_USER, &other)), "correct the file or the digest"),
        (with_source(platform.store("bomb", &bomb, &other)), "module limit of 8Mi"),
        (with_source(platform.store("cut", &source::pack(&other).unwrap()[..5000], &other)), "damaged gzip"),
        (with_source(platform.store("text", b"text", b"text")), "it is not WebAssembly"),
        (
            with_source(json!({"configMap": {"name": "absent", "key": "a"}, "digest": ComponentDigest::of(&other)})),
            "celld-system/absent does not exist",
        ),
        (
            merged(scene.good.clone(), json!({"plugins": {"stage": {"settings": {"lables": {}}}}})),
            "does not accept its settings",
        ),
        // These name the very component that is running.
        (
            scene.with_reference(&scene.good["plugins"]["stage"]["oci"].as_str().unwrap().replace("/stage", "/stgae")),
            "it has no manifest",
        ),
        (with_source(platform.store("renamed", &other, PLACEMENT)), "and not sha256:"),
        (merged(scene.good.clone(), json!({"binding": []})), "did you mean bindings?"),
    ] {
        platform.configure(&config);
        scene.keeps_the_last_good(words);
    }
    platform.cluster.configure("").unwrap();
    scene.keeps_the_last_good("the configuration is empty");

    scene.registry.stop();
    scene.platform.configure(&scene.with_reference(&unsigned));
    scene.keeps_the_last_good("it cannot be reached");

    scene.platform.home.patch("configmaps", celld_catalog::Saved::CONFIG_MAP, &json!({"immutable": true})).unwrap();
    scene.platform.configure(&merged(
        scene.good.clone(),
        json!({"plugins": {"stage": {"settings": {"labels": {"team": "new"}}}}}),
    ));
    scene.keeps_the_last_good("it cannot be saved");
}

#[test]
fn the_last_good_configuration_outlasts_a_restart_with_an_empty_cache() {
    let mut scene = Scene::new();
    scene.platform.cluster.configure("plugins: [unclosed").unwrap();
    scene.keeps_the_last_good("-policies:1");
    scene.platform.start("second-cache");
    scene.keeps_the_last_good("-policies:1");

    scene.platform.home.delete("configmaps", POLICIES).unwrap();
    scene.keeps_the_last_good("it does not exist");
    scene.platform.start("third-cache");
    scene.keeps_the_last_good("it does not exist");

    // With nothing saved either, every role holds.
    scene.platform.home.delete("configmaps", celld_catalog::Saved::CONFIG_MAP).unwrap();
    scene.platform.start("third-cache");
    scene.platform.tells(REJECTED, "Every role holds");
    assert_eq!(condition(&scene.look(), "PolicyReady")["reason"], "PluginUnavailable");
    scene.platform.configure(&scene.good);
    runs(&scene.fleet, "stage", PLACEMENT);
    scene.look();
    assert!(scene.platform.cluster.operator_requests().unwrap().iter().all(|request| request.code != 403));
}

#[test]
fn a_restart_during_an_outage_uses_the_cache_or_holds_and_recovers() {
    let mut scene = Scene::new();
    scene.registry.stop();
    scene.platform.start("first-cache");
    assert_eq!(condition(&scene.look(), "PolicyReady")["status"], "True");

    let entry = format!("first-cache/sha256-{}", celld_registry::Sha256::of(PLACEMENT).hex());
    std::fs::write(scene.platform.cluster.folder().join(entry), &PLACEMENT[..1000]).unwrap();
    for cache in ["first-cache", "empty-cache"] {
        scene.platform.start(cache);
        scene.platform.tells("PluginUnavailable", "it cannot be reached");
        assert!(scene.platform.is_ready() && scene.platform.gauge("celld_plugin_loaded{plugin=\"stage\"}") == 0);
        assert_eq!(condition(&scene.look(), "PolicyReady")["reason"], "PluginUnavailable");
    }
    // This fails for the same cause as the good one, and must not take its place: the plugin has no signature.
    let keys = json!({"signatures": {"publicKeys": [scene.registry.public_key("team").unwrap()]}});
    scene.platform.configure(&merged(scene.good.clone(), keys));
    scene.platform.tells(REJECTED, "it cannot be reached");
    scene.registry.resume().unwrap();
    runs(&scene.fleet, "stage", PLACEMENT);
    scene.look();
    eventually("the gauge", || {
        ensure!(scene.platform.gauge("celld_plugin_loaded{plugin=\"stage\"}") == 1);
        Ok(())
    });
}
