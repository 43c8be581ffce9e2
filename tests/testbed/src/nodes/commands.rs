//! Stands in for `celld deploy` and `celld diagnose`, with the flags, the output and the refusals that celld documents.
//! The objects that it writes to the store are its own.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use object_store::{ObjectStore, PutMode};
use serde_json::{Value, json};

use super::{Variables, store_client};

const POINTER: &str = "deploy/current.json";
/// Members do not take a Worker whose code starts with this.
const THROWS: &str = "throw";

/// Runs `celld deploy PROJECT --json`.
pub async fn deploy(project: &Path) -> Result<()> {
    let variables: Variables = std::env::vars().collect();
    let configuration =
        ["wrangler.jsonc", "wrangler.json"].map(|name| project.join(name)).into_iter().find(|file| file.exists());
    let configuration: Value = serde_json::from_slice(&fs::read(configuration.context("no wrangler.jsonc")?)?)?;
    ensure!(configuration["no_bundle"] == true, "esbuild is not on PATH; set no_bundle, or CELLD_ESBUILD");
    let main = project.join(configuration["main"].as_str().context("the configuration has no main")?);
    ensure!(fs::symlink_metadata(&main)?.is_file(), "{} is not a regular file", main.display());
    let code = fs::read_to_string(main)?;
    let mut hasher = DefaultHasher::new();
    code.hash(&mut hasher);
    let version = format!("{:016x}", hasher.finish());

    eprintln!("Uploading {} bytes", code.len());
    let pointer = json!({"version": version, "code": code});
    store_client(&variables)?.put(&POINTER.into(), pointer.to_string().into()).await?;
    let location = &variables["CELLD_BUCKET"];
    println!(
        "{}",
        json!({"worker": configuration["name"], "version": version, "location": location, "dry_run": false})
    );
    eprintln!("Nodes take the deployment at their next poll");
    Ok(())
}

/// Runs `celld diagnose --json`. It fails at the end, as celld does where it cannot reach a member.
pub async fn diagnose() -> Result<()> {
    let variables: Variables = std::env::vars().collect();
    let print = |verdict: &str, check: &str, detail: &str| {
        println!("{}", json!({"verdict": verdict, "check": check, "detail": detail}));
    };
    let store = store_client(&variables)?;
    print("ok", "listen", "127.0.0.1:8080");
    store.list_with_delimiter(None).await.context("list the bucket")?;
    print("ok", &format!("bucket {}", variables["CELLD_BUCKET"]), "");
    let key = format!("probe/{}", variables["HOSTNAME"]).into();
    let create = async || store.put_opts(&key, "probe".into(), PutMode::Create.into()).await;
    let is_conditional = create().await.is_ok() && create().await.is_err();
    print(if is_conditional { "ok" } else { "fail" }, "bucket conditional write", "");
    print("fail", "peer", "connection timed out");
    bail!("a check has failed")
}

/// Returns the version that is deployed, unless there is none or members cannot load it.
pub async fn loadable_version(store: &impl ObjectStore) -> Result<Option<String>> {
    let pointer: Value = match store.get(&POINTER.into()).await {
        Err(object_store::Error::NotFound { .. }) => return Ok(None),
        found => serde_json::from_slice(&found?.bytes().await?)?,
    };
    let can_load = pointer["code"].as_str().is_some_and(|code| !code.starts_with(THROWS));
    Ok(if can_load { pointer["version"].as_str().map(str::to_owned) } else { None })
}
