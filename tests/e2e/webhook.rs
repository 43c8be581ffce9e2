//! Tests the validating webhook, called by the real API server.

use anyhow::ensure;
use base64::{Engine, prelude::BASE64_STANDARD};
use celld_testbed::{ApiError, guests};
use serde_json::{Value, json};

use crate::{
    clusters::eventually,
    fleet::{FLEETS, Fleet},
    installation::Installation,
    support::{self, assert_has, merged, text},
};

const WEBHOOK: &str = "celld-celld-operator-webhook";
const CONFIGURATIONS: &str = "validatingwebhookconfigurations";

fn invalid_fleet() -> Value {
    support::fleet("fleets", "flawed", json!({"execution": {"memoryRequest": "2Gi", "cpuLimit": "100m"}}))
}

#[track_caller]
fn refuses(installation: &Installation, manifest: &Value, words: &str) -> Value {
    eventually(words, || {
        let Err(ApiError::Api(status)) = installation.fleets.create(FLEETS, manifest) else {
            panic!("it was accepted")
        };
        ensure!(status.message.contains(words), "{status:?}");
        Ok(json!(status))
    })
}

fn bundle(installation: &Installation) -> String {
    let stored = installation.home.get(CONFIGURATIONS, WEBHOOK).unwrap().unwrap();
    String::from_utf8(BASE64_STANDARD.decode(text(&stored["webhooks"][0]["clientConfig"]["caBundle"])).unwrap())
        .unwrap()
}

#[test]
fn the_webhook_refuses_with_causes_warns_and_is_skipped_for_what_must_always_work() {
    let mut installation = Installation::new();
    installation.install_webhook(json!({}));
    let plugin = |settings: Value| {
        merged(
            installation.store(&format!("p{}", settings.to_string().len()), guests::CONFIGURABLE, guests::CONFIGURABLE),
            json!({"settings": settings}),
        )
    };
    let bindings = ["rules", "broken"].map(|name| json!({"match": {"labels": {"plugin": name}}, "validation": [name]}));
    installation.configure(&json!({"plugins": {"rules": plugin(json!({"requireLabel": "team"})), "broken": plugin(json!({"panic": "no luck"}))}, "bindings": bindings}));
    installation.start("cache");

    let status =
        refuses(&installation, &invalid_fleet(), "the request 2Gi is above the default limit of 1Gi; set memoryLimit");
    let cause = json!({"reason": "FieldValueInvalid", "field": "spec.execution.memoryRequest",
        "message": r#"celld.fleet.request.aboveDefaultLimit {"limit":"1Gi","request":"2Gi","resource":"memory"}"#});
    assert_eq!(
        (&status["code"], &status["details"]["causes"][1], status["details"]["causes"].as_array().unwrap().len()),
        (&json!(422), &cause, 2)
    );
    let kubectl = |manifest: &Value| {
        installation
            .cluster
            .kubectl(&["create", "--dry-run=server", "--warnings-as-errors", "-f", "-"], &manifest.to_string())
    };
    assert_has(
        &kubectl(&invalid_fleet()).unwrap_err().to_string(),
        &["Warning: refused: spec.execution.memoryRequest: the request 2Gi", "is invalid"],
    );
    let silent = support::fleet("fleets", "silent", json!({"capacity": {"memoryHighMiB": 4096}}));
    assert_has(&kubectl(&silent).unwrap_err().to_string(), &["silent created", "Warning: spec.capacity.memoryHighMiB"]);
    let bucket = json!({"runtimeImage": null, "storage": {"bucket": "contested"}});
    Fleet::create(&installation.cluster.fleet_namespace("private").unwrap(), "unlisted", bucket.clone());
    let warning = eventually("the warning about the bucket", || {
        let printed = kubectl(&support::fleet("fleets", "curious", bucket.clone())).unwrap_err().to_string();
        ensure!(printed.contains("names this bucket too"), "{printed}");
        Ok(printed)
    });
    assert!(!warning.contains("private") && !warning.contains("unlisted"), "{warning}");
    let labelled = |name: &str| {
        merged(support::fleet("fleets", "other", json!({})), json!({"metadata": {"labels": {"plugin": name}}}))
    };
    refuses(&installation, &labelled("rules"), "the label team is missing");
    assert_has(&refuses(&installation, &labelled("broken"), "no luck").to_string(), &["celld.plugin.failed"]);

    let fleet = Fleet::running(&installation.fleets, "shop", json!({}));
    refuses(&installation, &support::fleet("fleets", "shop-peers", json!({})), "both need the Service shop-peers");
    // A rule that came after the fleet does not keep its owner from editing it.
    fleet.use_plugin(Some("rules"));
    fleet.edit(json!({"env": [{"name": "CELLD_LOG", "value": "debug"}]}));
    fleet.patch_metadata(json!({"annotations": {"celld.eric.dev/deletion-protection": "true"}}));
    assert_has(&fleet.api.delete(FLEETS, "shop").unwrap_err().to_string(), &["protected from deletion"]);

    let orphaned = Fleet::running(&installation.fleets, "orphaned", support::persistent());

    installation.operator = None;
    orphaned.api.delete_orphaning(FLEETS, "orphaned").unwrap();
    refuses(&installation, &silent, "failed calling webhook");
    for spec in [
        json!({"env": null}),
        json!({"execution": {}}),
        json!({"replicas": 4, "env": [{"name": "CELLD_LOG", "value": "info"}]}),
    ] {
        assert!(fleet.api.patch(FLEETS, "shop", &json!({"spec": spec})).is_err(), "{spec}");
    }
    assert!(fleet.api.delete(FLEETS, "shop").is_err());
    fleet.edit(json!({"replicas": 4, "maintenance": {"paused": true}}));
    fleet.edit(json!({"maintenance": null}));
    fleet.scale(5);
    fleet.patch_metadata(json!({"annotations": null, "finalizers": null}));
    fleet.delete();

    // The garbage collector has tried to remove the finalizer, and the next operator still finds it.
    eventually("the garbage collector", || {
        let log = std::fs::read_to_string(installation.cluster.folder().join("kube-controller-manager.log"))?;
        ensure!(log.contains("orphaned-fleets.celld.eric.dev"), "it has not tried yet");
        Ok(())
    });
    installation.start("cache");
    orphaned.gone();
    assert_eq!((orphaned.owned("statefulsets").len(), orphaned.owned("networkpolicies").len()), (1, 1));
    assert!(orphaned.owned("pods").iter().all(|pod| pod["metadata"].get("deletionTimestamp").is_none()));
}

#[test]
fn the_certificate_is_renewed_the_ca_bundle_is_repaired_and_a_secret_can_replace_both() {
    let mut installation = Installation::new();
    installation.install_webhook(json!({}));
    installation.configure(&json!({}));
    installation.start("cache");
    refuses(&installation, &invalid_fleet(), "default limit");
    let first = bundle(&installation);

    let blank = r#"[{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]"#;
    installation.cluster.kubectl(&["patch", CONFIGURATIONS, WEBHOOK, "--type=json", "-p", blank], "").unwrap();
    let has_bundle = |check: &dyn Fn(&str) -> bool| {
        eventually("the bundle", || {
            Some(bundle(&installation)).filter(|bundle| check(bundle)).ok_or(anyhow::anyhow!("not yet"))
        })
    };
    has_bundle(&|bundle| bundle == first);
    let renew = || {
        let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(29 * 24);
        installation
            .home
            .patch("secrets", WEBHOOK, &json!({"metadata": {"annotations": {"celld.eric.dev/not-after": soon}}}))
            .unwrap();
    };
    renew();
    let second = has_bundle(&|bundle| bundle != first && bundle.ends_with(&first));
    refuses(&installation, &invalid_fleet(), "default limit");
    // The first certificate is then no longer trusted.
    renew();
    has_bundle(&|bundle| bundle != second && !bundle.contains(&first));
    refuses(&installation, &invalid_fleet(), "default limit");
    assert!(
        installation.gauge("celld_webhook_certificate_expiry_timestamp_seconds")
            > jiff::Timestamp::now().as_second() + 80 * 86_400
    );

    installation.operator = None;
    installation.install_webhook(json!({"certMode": "secret", "secretName": "own"}));
    installation.start("cache");
    assert!(!installation.is_ready());
    let own = rcgen::generate_simple_self_signed([format!("{WEBHOOK}.celld-system.svc")]).unwrap();
    let data = json!({"tls.crt": own.cert.pem(), "ca.crt": own.cert.pem(), "tls.key": own.signing_key.serialize_pem()});
    installation.home.create("secrets", &json!({"metadata": {"name": "own"}, "stringData": data})).unwrap();
    refuses(&installation, &invalid_fleet(), "default limit");
    assert!(installation.is_ready() && bundle(&installation) == own.cert.pem());
}
