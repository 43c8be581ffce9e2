//! A store's list and watch requests, against a stand-in for the API server that gives scripted responses.

use std::{
    collections::VecDeque,
    convert::Infallible,
    future::pending,
    sync::{Arc, Mutex},
    time::Duration,
};

use celld_controller::cache::{Health, Store};
use hyper::{Request, Response};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client, ResourceExt, api::ListParams, client::Body};
use serde_json::{Value, json};
use tokio::sync::Notify;

struct Outcome {
    /// Each request, as `list`, `list from TOKEN` or `watch from VERSION`. The last request got no response.
    requests: Vec<String>,
    /// Each stored object, as `NAME@VERSION`.
    objects: Vec<String>,
    health: Health,
}

/// Runs a store's watch until it sends a request for which the script has no response.
async fn run(script: Vec<(u16, String)>) -> Outcome {
    let mut script = VecDeque::from(script);
    let requests = Arc::new(Mutex::new(Vec::new()));
    let script_ended = Arc::new(Notify::new());
    let server = tower::service_fn({
        let requests = requests.clone();
        let script_ended = script_ended.clone();
        move |request: Request<Body>| {
            requests.lock().unwrap().push(describe(request.uri().query().unwrap()));
            let response = script.pop_front();
            if response.is_none() {
                script_ended.notify_one();
            }
            async move {
                let Some((status, body)) = response else { return pending().await };
                Ok::<_, Infallible>(Response::builder().status(status).body(Body::from(body.into_bytes())).unwrap())
            }
        }
    });
    let api = Api::<ConfigMap>::default_namespaced(Client::new(server, "shop"));
    let store = Store::default();
    let trim = |object: ConfigMap| {
        Some((String::new(), format!("{}@{}", object.name_any(), object.resource_version().unwrap())))
    };
    tokio::select! {
        () = store.watch(api, ListParams::default().labels("team=shop"), trim, |_| {}) => unreachable!(),
        () = tokio::time::sleep(Duration::from_mins(1)) => panic!("the requests stopped after {requests:?}"),
        () = script_ended.notified() => {}
    }
    Outcome {
        requests: requests.lock().unwrap().clone(),
        objects: store.all().iter().map(ToString::to_string).collect(),
        health: store.health.borrow().clone(),
    }
}

fn describe(query: &str) -> String {
    let parameter = |name: &str| query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    assert_eq!(parameter("labelSelector"), Some("team%3Dshop"), "{query}");
    match (parameter("watch"), parameter("continue")) {
        (Some(_), _) => format!("watch from {}", parameter("resourceVersion").unwrap()),
        (None, Some(token)) => format!("list from {token}"),
        (None, None) => "list".to_owned(),
    }
}

fn object(name: &str, version: u32) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "resourceVersion": version.to_string()}})
}

fn page(version: u32, token: &str, items: &[Value]) -> (u16, String) {
    (200, json!({"metadata": {"resourceVersion": version.to_string(), "continue": token}, "items": items}).to_string())
}

fn event(kind: &str, object: Value) -> String {
    format!("{}\n", json!({"type": kind, "object": object}))
}

fn events(lines: &[String]) -> (u16, String) {
    (200, lines.concat())
}

fn status(code: u16, reason: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": reason})
}

fn failure(code: u16, reason: &str) -> (u16, String) {
    (code, status(code, reason).to_string())
}

#[tokio::test]
async fn every_page_is_listed_and_each_watch_continues_from_the_last_event_or_bookmark() {
    let outcome = run(vec![
        page(5, "second", &[object("a", 1)]),
        page(5, "", &[object("b", 2)]),
        events(&[event("ADDED", object("c", 6)), event("MODIFIED", object("a", 7)), event("DELETED", object("b", 8))]),
        events(&[event("BOOKMARK", object("", 20))]),
    ])
    .await;
    assert_eq!(outcome.requests, ["list", "list from second", "watch from 5", "watch from 8", "watch from 20"]);
    assert_eq!(outcome.objects, ["a@7", "c@6"]);
    assert_eq!(outcome.health, Health::Current);
}

#[tokio::test]
async fn an_expired_watch_is_followed_by_a_list_that_replaces_every_object() {
    let expired = status(410, "Expired");
    for expiry in [events(&[format!("{expired}\n")]), events(&[event("ERROR", expired)]), failure(410, "Expired")] {
        let outcome = run(vec![page(5, "", &[object("a", 1)]), expiry, page(9, "", &[object("b", 8)])]).await;
        assert_eq!(outcome.requests, ["list", "watch from 5", "list", "watch from 9"]);
        assert_eq!(outcome.objects, ["b@8"]);
    }
}

#[tokio::test]
async fn a_list_that_fails_halfway_removes_nothing_and_starts_again() {
    let outcome = run(vec![
        page(5, "", &[object("a", 1), object("b", 2)]),
        failure(410, "Expired"),
        page(9, "second", &[object("a", 8)]),
        failure(500, "InternalError"),
    ])
    .await;
    assert_eq!(outcome.requests, ["list", "watch from 5", "list", "list from second", "list"]);
    assert_eq!(outcome.objects, ["a@1", "b@2"]);
}

#[tokio::test]
async fn an_event_that_is_cut_off_is_asked_for_again() {
    let cut_off = event("ADDED", object("b", 7))[..40].to_owned();
    let outcome = run(vec![page(5, "", &[]), events(&[event("ADDED", object("a", 6)), cut_off])]).await;
    assert_eq!(outcome.requests, ["list", "watch from 5", "watch from 6"]);
    assert_eq!(outcome.objects, ["a@6"]);
}

#[tokio::test]
async fn an_event_that_cannot_be_decoded_does_not_hide_the_next_one() {
    let mut malformed = object("a", 6);
    malformed["data"] = json!(["not a map"]);
    let script = vec![page(5, "", &[]), events(&[event("ADDED", malformed), event("ADDED", object("b", 7))])];
    assert_eq!(run(script).await.objects, ["b@7"]);
}

#[tokio::test]
async fn a_watch_that_fails_is_retried_without_a_list() {
    let outcome = run(vec![page(5, "", &[object("a", 1)]), failure(500, "InternalError")]).await;
    assert_eq!(outcome.requests, ["list", "watch from 5", "watch from 5"]);
    assert_eq!(outcome.objects, ["a@1"]);
}

#[tokio::test]
async fn a_refusal_ends_only_when_a_watch_is_accepted() {
    let script = vec![failure(403, "Forbidden"), page(5, "", &[]), events(&[])];
    assert_eq!(run(script[..2].to_vec()).await.health, Health::Denied("Forbidden".to_owned()));
    assert_eq!(run(script).await.health, Health::Current);
}
