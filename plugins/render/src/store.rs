//! What a member's Pod needs to reach its object store, beyond the bucket's name.

use celld_sdk::{
    api::fleet::{CertificateAuthority, FleetSpec, Provider},
    k8s::api::core::v1::{ConfigMapVolumeSource, KeyToPath, SecretVolumeSource, Volume},
    render::Input,
};

use crate::env::Env;

pub const CA_VOLUME: &str = "store-ca";
pub const CA_DIRECTORY: &str = "/etc/celld/ca";
const CA_FILE: &str = "ca.crt";

/// Adds the variables that select the store and sign in to it.
///
/// Each key of a Secret is named on its own, so that no other key of that Secret can configure celld.
pub fn add_variables(env: &mut Env, input: &Input) {
    let store = input.fleet.spec.storage.store();
    let secret = store.credentials.map(|credentials| credentials.secret_name.as_str());
    match store.provider {
        Provider::S3 => add_s3_variables(env, input, secret),
        Provider::Gcs => {
            if let Some(secret) = secret {
                env.secret_of_same_name("GOOGLE_SERVICE_ACCOUNT_KEY", secret);
            }
        }
        Provider::Azure => {
            env.optional("AZURE_STORAGE_ACCOUNT_NAME", store.azure.map(|azure| &azure.account_name));
            if let Some(secret) = secret {
                env.secret_of_same_name("AZURE_STORAGE_ACCOUNT_KEY", secret);
            }
        }
    }
}

fn add_s3_variables(env: &mut Env, input: &Input, secret: Option<&str>) {
    let spec = &input.fleet.spec;
    if let Some(endpoint) = &spec.storage.endpoint {
        env.set("S3_ENDPOINT", &endpoint.url);
        env.optional("AWS_ALLOW_HTTP", endpoint.url.starts_with("http://").then_some("true"));
        if !endpoint.credentials_secret_name.is_empty() {
            env.secret("AWS_ACCESS_KEY_ID", &endpoint.credentials_secret_name, "accessKeyId");
            env.secret("AWS_SECRET_ACCESS_KEY", &endpoint.credentials_secret_name, "secretAccessKey");
        }
    } else if input.operator.local_test && secret.is_none() {
        env.set("S3_ENDPOINT", "http://minio.celld-test-store.svc:9000");
        env.set("AWS_ALLOW_HTTP", "true");
        env.set("AWS_ACCESS_KEY_ID", "qualification");
        env.set("AWS_SECRET_ACCESS_KEY", "qualification-only");
    } else {
        env.optional("S3_ENDPOINT", path_style_endpoint(spec));
    }
    if let Some(secret) = secret {
        env.secret_of_same_name("AWS_ACCESS_KEY_ID", secret);
        env.secret_of_same_name("AWS_SECRET_ACCESS_KEY", secret);
        env.optional_secret_of_same_name("AWS_SESSION_TOKEN", secret);
    }
    if certificate_authority(spec).is_some() {
        env.set("SSL_CERT_FILE", &format!("{CA_DIRECTORY}/{CA_FILE}"));
    }
}

/// Returns AWS's regional endpoint if a bucket has a dot in its name. Without an endpoint, celld puts the bucket in the
/// host name, and AWS's certificate does not cover a host name with a further dot.
fn path_style_endpoint(spec: &FleetSpec) -> Option<String> {
    let exported_to = spec.export.as_ref().and_then(|export| export.bucket.as_ref()?.name.as_ref());
    let has_dot = exported_to.into_iter().chain([&spec.storage.bucket]).any(|bucket| bucket.contains('.'));
    let region = &spec.storage.region;
    let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
    has_dot.then(|| format!("https://s3.{region}.{domain}"))
}

pub fn certificate_authority(spec: &FleetSpec) -> Option<&CertificateAuthority> {
    spec.storage.endpoint.as_ref()?.ca.as_ref()
}

/// Returns the volume with the private CA's certificates. It has only the selected key, because the same Secret often
/// holds the server's private key.
pub fn ca_volume(ca: &CertificateAuthority) -> Volume {
    let key = ca.key.as_deref().unwrap_or(CA_FILE).to_owned();
    let items = Some(vec![KeyToPath { key, path: CA_FILE.to_owned(), mode: None }]);
    let mut volume = Volume { name: CA_VOLUME.to_owned(), ..Default::default() };
    match ca.config_map_name.clone() {
        Some(name) => volume.config_map = Some(ConfigMapVolumeSource { name, items, ..Default::default() }),
        None => {
            volume.secret =
                Some(SecretVolumeSource { secret_name: ca.secret_name.clone(), items, ..Default::default() });
        }
    }
    volume
}
