//! Tests a namespace's preview policy, both at admission and with the webhook off.

use std::{path::Path, sync::Arc, thread, time::Duration};

use anyhow::ensure;
use celld_testbed::{Api, ApiError, CallFault, WatchFault};
use serde_json::{Value, json};

use crate::{
    clusters::{eventually, namespace},
    fleet::{FLEETS, Fleet, condition},
    installation::Installation,
    preview::{POLICIES, PREVIEWS, Preview, manifest, parent, policy},
    support::{PROGRAM, assert_has, items, merged, text},
};

/// Creates twenty previews at once, and waits until each admitted preview has a fleet or is over the quota.
fn race(api: &Api) -> (Vec<Value>, Vec<Value>) {
    thread::scope(|scope| {
        for index in 0..20 {
            scope.spawn(move || api.create(PREVIEWS, &manifest(&format!("race-{index:02}"), json!({}))));
        }
    });
    let is_served = |preview: &Value| preview["status"].get("url").is_some();
    let previews = eventually("every preview to be judged", || {
        let previews = api.list(PREVIEWS)?;
        ensure!(
            previews.iter().all(|it| is_served(it) || condition(&it["status"], "Ready")["reason"] == "QuotaExceeded"),
            "{previews:?}"
        );
        Ok(previews)
    });
    let (served, refused): (Vec<_>, Vec<_>) = previews.into_iter().partition(is_served);
    let created = |preview: &Value| text(&preview["metadata"]["creationTimestamp"]).to_owned();
    assert!(refused.iter().all(|late| served.iter().all(|early| created(early) <= created(late))));
    assert_eq!(
        api.list(FLEETS).unwrap().iter().filter(|fleet| text(&fleet["metadata"]["name"]).starts_with("p-")).count(),
        5
    );
    (served, refused)
}

#[test]
fn with_no_webhook_five_of_twenty_racing_previews_get_a_fleet() {
    let api = namespace("preview-race");
    Fleet::create(&api, "shop", merged(parent("preview-race", json!({})), json!({"runtimeImage": null})));
    api.create(POLICIES, &policy(json!({"maxPreviewsPerWorkspace": 5, "defaultTTL": "2h"}))).unwrap();
    let (served, mut refused) = race(&api);
    assert_eq!((served.len(), refused.len(), &served[0]["spec"]["ttlSeconds"]), (5, 15, &json!(7200)));

    // A preview cannot get past the quota by setting the operator's annotations itself.
    let annotations =
        json!({"celld.eric.dev/preview-fleet-created": "true", "celld.eric.dev/preview-fleet-pending": "true"});
    let forged = api
        .create(PREVIEWS, &merged(manifest("forged", json!({})), json!({"metadata": {"annotations": annotations}})))
        .unwrap();
    let forged = Preview::of(&api, &forged);
    forged.is("Blocked", "QuotaExceeded");
    forged.delete();

    refused.sort_by_key(|it| {
        [&it["metadata"]["creationTimestamp"], &it["metadata"]["name"]].map(|key| text(key).to_owned())
    });
    Preview::of(&api, &served[0]).delete();
    Preview::of(&api, &refused[0]).fleet();
    Preview::of(&api, &refused[1]).is("Blocked", "QuotaExceeded");
}

/// Returns the one cause of a refusal, as its key and its parameters.
#[track_caller]
fn cause(result: Result<Value, ApiError>) -> String {
    let Err(ApiError::Api(status)) = result else { panic!("it was not refused: {result:?}") };
    let status = json!(status);
    assert!(status["code"] == 422 && items(&status["details"]["causes"]).len() == 1, "{status}");
    text(&status["details"]["causes"][0]["message"]).to_owned()
}

#[test]
fn the_webhook_fills_in_the_owner_and_refuses_by_key() {
    let mut installation = Installation::new();
    installation.install_webhook(json!({}));
    installation.configure(&json!({}));
    installation.start("cache");
    let (api, kubectl) =
        (&installation.fleets, |line: &str| installation.cluster.kubectl(&line.split(' ').collect::<Vec<_>>(), ""));
    kubectl("create role previews -n fleets --verb=create --resource=celldpreviews").unwrap();
    kubectl("create rolebinding previews -n fleets --role=previews --serviceaccount=fleets:celld").unwrap();
    let (developer, user) =
        (installation.cluster.api_as("fleets", "celld").unwrap(), "system:serviceaccount:fleets:celld");
    let rules = json!({
        "workspaces": ["web", "data"], "maxPreviewsPerUser": 5, "defaultTTL": "1h", "maxTTL": "2h", "delegates": {"groups": ["system:masters"]},
        "defaultRequests": {"cpu": "50m"}, "defaultLimits": {"memory": "300Mi"},
    });
    eventually("the webhook", || Ok(api.create(POLICIES, &policy(rules.clone()))?));
    let create = |spec: Value| developer.create(PREVIEWS, &manifest("refused", spec));
    let change = |spec: Value| api.patch(POLICIES, "default", &json!({"spec": spec}));
    // The webhook reads the policy from a cache.
    let refuses = |spec: Value, expected: &str| {
        let probe = manifest("refused", spec.clone()).to_string();
        let line = ["create", "-n", "fleets", "--dry-run=server", "-f", "-", "--as", user];
        eventually(expected, || {
            ensure!(
                installation.cluster.kubectl(&line, &probe).is_err_and(|error| error.to_string().contains(expected))
            );
            Ok(())
        });
        assert_has(&cause(create(spec)), &[&format!("celld.preview.{expected}")]);
    };
    refuses(json!({}), r#"baseline.notFound {"fleet":"shop"}"#);
    let shop = Fleet::create(api, "shop", json!({"runtimeImage": null}));
    refuses(json!({}), "baseline.notRendered");
    shop.edit(json!({"previews": parent("fleets", json!({}))["previews"]}));
    let theirs = Preview::create(api, "theirs", json!({"owner": "someone", "workspace": "data"}));
    let execution = theirs.fleet().get()["spec"]["execution"].clone();
    assert_eq!(
        (&execution["cpuRequest"], &execution["memoryLimit"], &theirs.get()["spec"]["ttlSeconds"]),
        (&json!("50m"), &json!("300Mi"), &json!(3600))
    );

    refuses(json!({"ttlSeconds": 7201}), r#"ttl.exceedsMax {"max":"7200","ttl":"7201"}"#);
    refuses(json!({"sleepAfterIdle": "soon"}), "sleepAfterIdle.invalid");
    refuses(json!({"workspace": "ops"}), "workspace.unknown");
    refuses(json!({"owner": "someone"}), "owner.forbidden");
    assert_has(
        &cause(api.patch(PREVIEWS, "theirs", &json!({"spec": {"owner": "other"}}))),
        &["celld.preview.field.immutable"],
    );
    assert_has(&cause(change(json!({"defaultTTL": "3h"}))), &["celld.preview.ttl.invalid"]);
    for (rule, expected) in [
        (json!({"allowedRegistries": ["registry.example.com/cell"]}), "override.registryNotAllowed"),
        (
            json!({"allowedRegistries": ["registry.example.com"], "quota": {"cpu": "99m"}}),
            r#"quota.total {"max":"99m","resource":"cpu"}"#,
        ),
        (json!({"quota": null, "maxPreviewsPerWorkspace": 1, "defaultRequests": {"cpu": "10m"}}), "quota.perWorkspace"),
    ] {
        change(rule).unwrap();
        refuses(json!({"workspace": "data"}), expected);
    }
    // A fleet keeps the defaults that it was made with, and a lower maximum caps its life.
    change(json!({"maxPreviewsPerWorkspace": null, "defaultTTL": "30m", "maxTTL": "45m", "maxTTLGracePeriod": "1m"}))
        .unwrap();
    theirs.status_where("the cap", |status| condition(status, "TTL")["reason"] == "Capped");
    theirs.edit(json!({"revision": "abc", "ttlSeconds": null}));
    theirs.ready();
    assert_eq!(theirs.events(), ["operator Warning TTLCapped CapTTL"]);
    theirs.delete();

    let (served, _) = race(api);
    assert!(served.len() == 5 && served.iter().all(|preview| preview["spec"]["owner"] == "admin"));
    assert_eq!(
        cause(api.create(PREVIEWS, &manifest("sixth", json!({})))),
        r#"celld.preview.quota.perUser {"max":"5","owner":"admin"}"#
    );
    assert_eq!(create(json!({})).unwrap()["spec"]["owner"], user);
}

#[test]
fn a_new_preview_is_judged_by_its_parent_as_stored_however_far_the_caches_lag() {
    let mut installation = Installation::new();
    installation.install_webhook(json!({}));
    let (api, proxy) = (&installation.fleets, installation.cluster.start_api_proxy().unwrap());
    let flags: Vec<_> =
        installation.flags.iter().map(String::as_str).chain(["--health-probe-bind-address=0"]).collect();
    let _operator = installation
        .cluster
        .start_with(&proxy.kubeconfig, "operator", Path::new(PROGRAM), &flags, "watching fleets")
        .unwrap();
    eventually("the webhook", || Ok(api.create(POLICIES, &policy(json!({})))?));
    eventually("the webhook for previews", || {
        let refusal = api.create(PREVIEWS, &manifest("early", json!({}))).unwrap_err().to_string();
        ensure!(refusal.contains("there is no fleet shop"), "{refusal}");
        Ok(())
    });
    let shop = Fleet::create(api, "shop", json!({"runtimeImage": null}));
    shop.status_where("the caches to hold the fleet", Value::is_object);

    proxy.inject_watch_fault("", WatchFault::Stall);
    assert_has(&cause(api.create(PREVIEWS, &manifest("early", json!({})))), &["baseline.notRendered"]);
    shop.edit(json!({"previews": parent("fleets", json!({}))["previews"]}));
    api.create(PREVIEWS, &manifest("prompt", json!({}))).unwrap();

    // If a live read takes longer than the review may, the webhook uses the cache, and reports no plugin failure.
    let stall = CallFault::Delay(Arc::new(|| thread::sleep(Duration::from_secs(10))));
    proxy.set_interceptor("fleets", Some(Box::new(move |call| (call.verb == "get").then(|| stall.clone()))));
    assert_has(&cause(api.create(PREVIEWS, &manifest("late", json!({})))), &["baseline.notRendered"]);
}
