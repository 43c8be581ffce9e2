//! Notices a Kustomize folder, whose files are not the objects that reach the cluster.

use std::{fs::File, path::Path};

use serde_json::Value;

use super::{
    input::Input,
    report::{Entry, Location},
};

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// A kustomization with no other keys than these leaves its resources as they are.
const HARMLESS_KEYS: [&str; 6] =
    ["apiVersion", "kind", "metadata", "resources", "configMapGenerator", "secretGenerator"];

pub fn is_kustomization(file: &Path) -> bool {
    FILE_NAMES.iter().any(|name| file.ends_with(name))
}

/// Takes the kustomization's patches out of the input, and says how to check the real objects. The finding is an error if
/// a patch was for one of the operator's kinds. It is a warning if the kustomization may change such objects in another
/// way, or if none of them has been read.
pub fn drop_patches_and_report(file: &Path, input: &mut Input) {
    let documents = File::open(file).map_err(Into::into).and_then(celld_manifest::read);
    let kustomization = documents.ok().and_then(|mut documents| documents.pop()).map_or(Value::Null, |it| it.value);
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let entries = ["patches", "patchesStrategicMerge"].iter().filter_map(|key| kustomization[key].as_array()).flatten();
    let paths = entries.filter_map(|entry| entry.as_str().or(entry["path"].as_str()));
    let patches: Vec<_> = paths.filter_map(|path| folder.join(path).canonicalize().ok()).collect();

    let count = input.manifests.len();
    let is_patch = |file: &str| Path::new(file).canonicalize().is_ok_and(|file| patches.contains(&file));
    input.manifests.retain(|manifest| !is_patch(&manifest.file));
    let is_harmless =
        kustomization.as_object().is_some_and(|keys| keys.keys().all(|key| HARMLESS_KEYS.contains(&key.as_str())));
    if is_harmless && count > 0 {
        return;
    }
    let finding = Entry::error(
        Location::line(&file.display().to_string(), 1),
        "",
        "celld.file.kustomization",
        "this command does not run Kustomize, so it has not seen the objects as they will be applied",
        &format!("pipe them in: kubectl kustomize {} | celld-operator validate -f -", folder.display()),
    );
    input.faults.push(if input.manifests.len() < count { finding } else { finding.into_warning() });
}
