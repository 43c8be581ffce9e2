//! `plugin configmap`.

use std::path::PathBuf;

use crate::flags::object_name;
use anyhow::ensure;
use celld_catalog::{Saved, source};
use clap::Args;
use k8s_openapi::{ByteString, api::core::v1::ConfigMap, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use serde_json::json;

use super::component::Component;
use crate::{
    flags::ObjectFormat,
    output::{print, print_json, yaml},
};

const KEY: &str = "plugin.wasm.gz";
/// The API server accepts this many bytes in one ConfigMap.
const MAX_BYTES: usize = 1 << 20;
/// Client-side apply copies the object, as base64, into an annotation. All annotations of one object share 256 KiB.
const MAX_CLIENT_SIDE_APPLY_BYTES: usize = 190 << 10;

#[derive(Args)]
pub struct Flags {
    /// The component
    file: PathBuf,
    /// The ConfigMap; give each version its own, so that the one in use can always be read again
    #[arg(long, value_parser = object_name)]
    name: String,
    /// The plugin's name in the configuration, which stays the same from version to version [default: the file's]
    #[arg(long = "as", value_name = "NAME", value_parser = object_name)]
    plugin: Option<String>,
    /// The namespace that the operator runs in
    #[arg(short, long, value_name = "NAME", default_value = "celld-system", value_parser = object_name)]
    namespace: String,
    /// The form of the ConfigMap
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: ObjectFormat,
}

pub fn run(Flags { file, name, plugin, namespace, output }: &Flags) -> anyhow::Result<()> {
    ensure!(name != Saved::CONFIG_MAP, "the operator keeps its own record in {name}; choose another name");
    let component = Component::read(file)?;
    let packed = source::pack(&component.bytes)?;
    let size = packed.len();
    let kib = size.div_ceil(1024);
    ensure!(
        size + KEY.len() <= MAX_BYTES,
        "{} takes {kib} KiB as gzip, and a ConfigMap holds 1024 KiB; put it in a registry with `celld-operator plugin push`",
        file.display()
    );
    let object = ConfigMap {
        metadata: ObjectMeta { name: Some(name.clone()), namespace: Some(namespace.clone()), ..Default::default() },
        binary_data: Some([(KEY.to_owned(), ByteString(packed))].into()),
        ..Default::default()
    };
    match output {
        ObjectFormat::Yaml => print(&yaml(&object)?)?,
        ObjectFormat::Json => print_json(&object)?,
    }
    eprintln!("# {kib} KiB as gzip, of the 1024 KiB that a ConfigMap holds.");
    if size > MAX_CLIENT_SIDE_APPLY_BYTES {
        eprintln!(
            "# Client-side `kubectl apply` takes only 190 KiB; use `kubectl create` or `kubectl apply --server-side`."
        );
    }
    let file_name = file.file_name().unwrap_or_default().to_string_lossy();
    let stem = file_name.split('.').next().unwrap_or_default().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let source = json!({"configMap": {"name": name, "key": KEY}, "digest": component.digest});
    eprint!(
        "# To merge into the operator's configuration:\n{}",
        component.configuration(plugin.as_ref().unwrap_or(&stem), source, Vec::new())?
    );
    Ok(())
}
