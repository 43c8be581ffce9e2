//! Tests what the built-in renders for each store, by building the real client from a member's variables.

use celld_testbed::{Variables, store_client};
use serde_json::{Value, json};

use crate::support::{Folder, assert_has, fleet, items, text, yaml};

/// The key of a Google service account that the client accepts without a private key.
const GOOGLE_KEY: &str =
    r#"{"private_key": "", "private_key_id": "", "client_email": "a@example.com", "disable_oauth": true}"#;

struct Member {
    template: Value,
    egress: Vec<Value>,
}

fn member(storage: &str) -> Member {
    let mut manifest = fleet("fleets", "shop", json!({"placement": null}));
    manifest["spec"]["storage"] = yaml(storage);
    let list = Folder::new().pipe("render -f - -o json", &manifest.to_string()).json();
    let objects = items(&list["items"]);
    Member {
        template: objects[4]["spec"]["template"].clone(),
        egress: items(&objects[0]["spec"]["egress"])[4..].to_vec(),
    }
}

impl Member {
    /// Resolves the variables as the kubelet would, with this as the Secret `keys`.
    fn variables(&self, secret: Value) -> Variables {
        let mut variables = Variables::new();
        for variable in items(&self.template["spec"]["containers"][0]["env"]) {
            let mut value = &variable["value"];
            if let Some(selector) = variable["valueFrom"].get("secretKeyRef") {
                value = &secret[text(&selector["key"])];
                assert!(
                    selector["name"] == "keys" && (value.is_string() || selector["optional"] == true),
                    "{variable}"
                );
            }
            variables.extend(value.as_str().map(|value| (text(&variable["name"]).to_owned(), value.to_owned())));
        }
        variables
    }

    /// Returns the client's own description of itself, with its settings.
    fn client(&self, secret: Value) -> String {
        let client = store_client(&self.variables(secret)).unwrap();
        format!("{client} {client:?}")
    }
}

#[test]
fn an_s3_client_gets_the_endpoint_the_prefix_and_the_usual_keys() {
    let r2 = member(
        "{bucket: celld, prefix: team/shop, region: auto, endpoint: {url: 'https://a1.r2.cloudflarestorage.com'}, credentials: {secretName: keys}}",
    );
    let client = r2.client(json!({"AWS_ACCESS_KEY_ID": "the-id", "AWS_SECRET_ACCESS_KEY": "the-key"}));
    assert_has(&client, &["team/shop", "https://a1.r2.cloudflarestorage.com/celld", "region: \"auto\"", "the-id"]);
    assert_eq!(r2.egress, [json!(null); 0]);
}

#[test]
fn an_aws_bucket_with_a_dot_stays_out_of_the_host_name() {
    let client = |bucket: &str| member(&format!("{{bucket: {bucket}, region: eu-west-1}}")).client(json!({}));
    assert_has(&client("cells"), &["https://cells.s3.eu-west-1.amazonaws.com"]);
    assert_has(&client("cells.example.com"), &["https://s3.eu-west-1.amazonaws.com/cells.example.com"]);
}

#[test]
fn a_gcs_client_uses_the_key_or_else_the_metadata_server() {
    let with_key = member("{provider: GCS, bucket: my_cells, prefix: shop, credentials: {secretName: keys}}");
    let client = with_key.client(json!({"GOOGLE_SERVICE_ACCOUNT_KEY": GOOGLE_KEY}));
    assert_has(&client, &["GoogleCloudStorage", "my_cells", "shop", "StaticCredentialProvider"]);
    assert!(store_client(&with_key.variables(json!({"GOOGLE_SERVICE_ACCOUNT_KEY": "not JSON"}))).is_err());
    assert_eq!(with_key.egress, [json!(null); 0]);

    let with_identity = member("{provider: GCS, bucket: cells}");
    assert!(with_identity.variables(json!({})).keys().all(|name| name.starts_with("CELLD_")));
    let expected = "[{to: [{ipBlock: {cidr: 169.254.169.254/32}}], ports: [{protocol: TCP, port: 80}]},
        {to: [{ipBlock: {cidr: 169.254.169.252/32}}], ports: [{protocol: TCP, port: 988}]}]";
    assert_eq!(json!(with_identity.egress), yaml(expected));
}

#[test]
fn an_azure_client_uses_the_key_or_else_what_aks_injects() {
    const LABEL: &str = "azure.workload.identity/use";
    let with_key =
        member("{provider: Azure, azure: {accountName: shop1}, bucket: cells, credentials: {secretName: keys}}");
    let client = with_key.client(json!({"AZURE_STORAGE_ACCOUNT_KEY": "a2V5"}));
    assert_has(&client, &["shop1.blob.core.windows.net", "cells", "AccessKey"]);
    assert!(with_key.template["metadata"]["labels"].get(LABEL).is_none());

    let with_identity = member("{provider: Azure, azure: {accountName: shop1}, bucket: cells, prefix: shop}");
    assert_eq!((&with_identity.template["metadata"]["labels"][LABEL], with_identity.egress.len()), (&json!("true"), 0));
    let mut variables = with_identity.variables(json!({}));
    variables.extend(
        ["AZURE_CLIENT_ID", "AZURE_TENANT_ID", "AZURE_FEDERATED_TOKEN_FILE"]
            .map(|name| (name.to_owned(), "x".to_owned())),
    );
    assert_has(&format!("{:?}", store_client(&variables).unwrap()), &["WorkloadIdentityOAuthProvider", "shop1"]);
}

#[test]
fn members_see_only_the_certificate_of_a_cas_secret() {
    let private = member("{bucket: cells, endpoint: {url: 'https://store', ca: {secretName: tls, key: root.pem}}}");
    let pod = &private.template["spec"];
    assert_eq!(
        pod["volumes"][1],
        yaml("{name: store-ca, secret: {secretName: tls, items: [{key: root.pem, path: ca.crt}]}}")
    );
    assert_eq!(
        pod["containers"][0]["volumeMounts"][1],
        yaml("{name: store-ca, mountPath: /etc/celld/ca, readOnly: true}")
    );
    assert_eq!(private.variables(json!({}))["SSL_CERT_FILE"], "/etc/celld/ca/ca.crt");
}

#[test]
fn a_plugin_of_the_first_release_can_read_a_spec_that_leaves_out_what_it_required() {
    let folder = Folder::new();
    let fixtures = celld_testbed::repository().join("tests/fixtures/cluster-7b73821");
    let plugin = json!({"file": fixtures.join("placement.wasm"), "settings": {"labels": {"team": "web"}}});
    folder.write(
        "config.yaml",
        json!({"plugins": {"old": plugin}, "bindings": [{"render": ["builtin", "old"]}]}).to_string(),
    );
    let spec = yaml(
        "{placement: null, storage: {region: null, prefix: a/b, endpoint: {url: 'https://store.example.com'}, credentials: {secretName: keys}},
          routing: {hostnames: [a.example.com], source: {cidrs: [10.0.0.0/16]}, gateway: {name: edge}}}",
    );
    let run = folder.pipe("render -f - --config config.yaml", &fleet("fleets", "shop", spec).to_string());
    run.ends(0, &["team: web", "s3://fleets-shop/a/b"]);
}
