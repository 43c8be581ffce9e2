//! Reads the configuration from its source, and notices edits.

use std::{
    path::{Path, PathBuf},
    pin::pin,
    time::{Duration, SystemTime},
};

use celld_catalog::{
    Saved,
    config::{ConfigError, ConfigText},
};
use celld_text::with_root_cause;
use futures::StreamExt;
use k8s_openapi::api::core::v1::{ConfigMap, ObjectReference};
use kube::{
    Api, Client, ResourceExt,
    runtime::{
        WatchStreamExt,
        watcher::{self, Event},
    },
};
use tokio::sync::watch;

use crate::{cache::WATCH_SECONDS, sources};

/// If the ConfigMap has several keys, the configuration is under this one.
const KEY: &str = "config.yaml";
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Where the operator reads its configuration from.
#[derive(Clone, Debug)]
pub enum ConfigSource {
    /// There is no configuration, so the built-in plugins serve every fleet.
    BuiltIns,
    /// The configuration is in this file. It is read again whenever the file, or a file that it names, changes.
    File(PathBuf),
    /// The configuration is in the ConfigMap of this name, in the operator's namespace.
    ConfigMap(String),
}

/// The source's latest content, which has not been parsed or accepted yet.
#[derive(Clone, PartialEq)]
pub struct DesiredConfig {
    pub text: Result<ConfigText, ConfigError>,
    /// Events about the configuration are attached to this object.
    pub subject: ObjectReference,
    /// The modification time and the size of each file that the configuration names, so that a change to such a file
    /// starts a new load.
    file_versions: Vec<Option<(SystemTime, u64)>>,
}

impl ConfigSource {
    /// Returns the configuration in a ConfigMap, or why it has none. A single key may have any name and may be binary,
    /// because `kubectl create configmap --from-file` names the key after the file, and stores a UTF-16 file as binary.
    pub fn text_in(stored: ConfigMap) -> Result<String, ConfigError> {
        let origin = format!("ConfigMap {}/{}", stored.namespace().unwrap_or_default(), stored.name_any());
        let mut entries = sources::entries(stored);
        let bytes = if entries.len() == 1 { entries.into_values().next() } else { entries.remove(KEY) };
        let Some(bytes) = bytes else {
            return Err(ConfigError::Read(origin, format!("it has no key {KEY}; put the document under that key")));
        };
        celld_manifest::read_text(bytes.as_slice()).map_err(|error| ConfigError::Read(origin, error.to_string()))
    }

    /// Starts to watch the source, and waits until it has been read once.
    pub(super) async fn start_watching(self, client: &Client, namespace: &str) -> watch::Receiver<DesiredConfig> {
        let subject = ObjectReference {
            api_version: Some("v1".to_owned()),
            kind: Some("ConfigMap".to_owned()),
            namespace: Some(namespace.to_owned()),
            name: Some(Saved::CONFIG_MAP.to_owned()),
            ..Default::default()
        };
        let text = Ok(Saved::built_ins().configuration);
        let (sender, mut receiver) = watch::channel(DesiredConfig { text, subject, file_versions: Vec::new() });
        match self {
            Self::BuiltIns => return receiver,
            Self::File(file) => tokio::spawn(poll_file(file, sender)),
            Self::ConfigMap(name) => {
                tokio::spawn(watch_config_map(Api::namespaced(client.clone(), namespace), name, sender))
            }
        };
        // Neither task ends.
        let _ = receiver.changed().await;
        receiver
    }
}

fn publish(sender: &watch::Sender<DesiredConfig>, new: DesiredConfig) {
    sender.send_if_modified(|old| {
        let has_changed = *old != new;
        *old = new;
        has_changed
    });
}

/// Polling works on every kind of volume, and through the links by which Kubernetes swaps a mounted ConfigMap.
async fn poll_file(file: PathBuf, sender: watch::Sender<DesiredConfig>) {
    let subject = sender.borrow().subject.clone();
    let mut named_files = Vec::new();
    let mut last: Option<DesiredConfig> = None;
    loop {
        let text = ConfigText::read(&file);
        if last.as_ref().is_none_or(|last| last.text != text) {
            named_files = text
                .as_ref()
                .ok()
                .and_then(|text| text.parse_in_force().ok())
                .map(|config| config.files)
                .unwrap_or_default();
        }
        let seen = DesiredConfig {
            text,
            subject: subject.clone(),
            file_versions: named_files.iter().map(|file| file_version(file)).collect(),
        };
        // A half-written file can be valid, and would unbind plugins. So two polls in a row must see the same edit.
        let is_stable = last.as_ref().is_none_or(|last| *last == seen);
        last = Some(seen.clone());
        if is_stable {
            publish(&sender, seen);
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

fn file_version(file: &Path) -> Option<(SystemTime, u64)> {
    file.metadata().ok().and_then(|metadata| Some((metadata.modified().ok()?, metadata.len())))
}

async fn watch_config_map(api: Api<ConfigMap>, name: String, sender: watch::Sender<DesiredConfig>) {
    let subject = ObjectReference { name: Some(name.clone()), ..sender.borrow().subject.clone() };
    let origin = format!("ConfigMap {}/{name}", subject.namespace.as_deref().unwrap_or_default());
    let unreadable = |cause: String| Err(ConfigError::Read(origin.clone(), cause));
    let config = watcher::Config::default().fields(&format!("metadata.name={name}")).timeout(WATCH_SECONDS);
    let mut events = pin!(watcher::watcher(api, config).default_backoff());
    let mut listed = None;
    let mut has_answered = false;
    while let Some(event) = events.next().await {
        let stored = match event {
            Ok(Event::Init) => {
                listed = None;
                continue;
            }
            Ok(Event::InitApply(stored)) => {
                listed = Some(stored);
                continue;
            }
            Ok(Event::InitDone) => Ok(listed.take()),
            Ok(Event::Apply(stored)) => Ok(Some(stored)),
            Ok(Event::Delete(_)) => Ok(None),
            Err(error) if has_answered => {
                tracing::warn!("the watch of the {origin} failed, and is retried: {}", with_root_cause(&error));
                continue;
            }
            Err(error) => Err(error),
        };
        has_answered = stored.is_ok();
        let uid = stored.as_ref().ok().and_then(|stored| stored.as_ref()?.metadata.uid.clone());
        let text = match stored {
            Ok(Some(stored)) => ConfigSource::text_in(stored).map(|text| ConfigText {
                origin: origin.clone(),
                folder: PathBuf::new(),
                text,
            }),
            Ok(None) => unreadable("it does not exist; create it".to_owned()),
            Err(error) => {
                unreadable(format!("{}; check the operator's Role in its namespace", with_root_cause(&error)))
            }
        };
        publish(
            &sender,
            DesiredConfig { text, subject: ObjectReference { uid, ..subject.clone() }, file_versions: Vec::new() },
        );
    }
}
