//! Finds the operator's resources in files and folders.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use celld_catalog::config::{Config, Labels, Namespaces};
use celld_manifest::{Ambiguity, Document, MAX_BYTES, ReadError, nearest};
use serde::Deserialize;
use walkdir::WalkDir;

use super::{
    kustomize,
    report::{Entry, Location},
};
use crate::{kubeconfig::ClusterFlags, namespaces};

const STDIN: &str = "-";
pub const FLEET: &str = "CelldFleet";
pub const RESERVATION: &str = "CelldStorageReservation";
pub const PREVIEW: &str = "CelldPreview";
pub const POLICY: &str = "CelldPreviewPolicy";
const KINDS: [&str; 4] = [FLEET, RESERVATION, PREVIEW, POLICY];

/// One resource, as it is written in its file.
pub struct Manifest {
    pub file: String,
    pub kind: &'static str,
    pub namespace: Option<String>,
    pub name: String,
    pub document: Document,
}

#[derive(Default)]
pub struct Input {
    pub manifests: Vec<Manifest>,
    /// The labels of the Namespace objects among the files.
    pub namespaces: Namespaces,
    /// The findings that need no CRD, such as those for a file that is not YAML or an object of an unknown kind.
    pub faults: Vec<Entry>,
}

impl Manifest {
    pub fn location(&self, field: &str) -> Location {
        let Self { file, kind, namespace, name, document } = self;
        Location {
            file: file.clone(),
            line: document.line(field),
            kind: Some(kind),
            namespace: namespace.clone(),
            name: Some(name.clone()),
        }
    }

    /// Returns an error for each field that kubectl might read as another value than this program does.
    pub fn ambiguities(&self) -> Vec<Entry> {
        let error = |Ambiguity { field, line, cause }| {
            let location = Location { line, ..self.location("") };
            Entry::error(location, &field, "celld.file.ambiguous", &cause.to_string(), cause.remedy())
        };
        self.document.ambiguities().into_iter().map(error).collect()
    }

    pub fn identity(&self) -> (&str, Option<&str>, &str) {
        (self.kind, self.namespace.as_deref(), &self.name)
    }
}

/// Fails if standard input is named twice, as it can be read only once.
pub fn check_stdin<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    ensure!(
        paths.into_iter().filter(|path| *path == STDIN).count() <= 1,
        "standard input is named twice; put one of the two in a file"
    );
    Ok(())
}

pub fn read(paths: &[PathBuf], namespace: &str) -> Result<Input> {
    let mut input = Input::default();
    let mut seen = HashSet::new();
    let mut kustomizations = Vec::new();
    for path in paths.iter().map(|path| files(path)).collect::<Result<Vec<_>>>()?.concat() {
        // A file that is named both directly and through its folder is read once.
        if !seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
            continue;
        }
        if kustomize::is_kustomization(&path) {
            kustomizations.push(path);
            continue;
        }
        let file = if path == Path::new(STDIN) { "<stdin>".to_owned() } else { path.display().to_string() };
        let bytes = read_bytes(&path).with_context(|| format!("cannot read {file}"))?;
        let documents = match read_documents(&bytes, &["Namespace"]) {
            // A fault in a Namespace leaves its labels unknown, and does not fail the file.
            Err(ReadError::Malformed { line, message, remedy }) => read_documents(&bytes, &[]).inspect(|_| {
                input.faults.push(malformed(&file, line, &message, remedy).into_warning());
            }),
            documents => documents,
        };
        match documents {
            Ok(documents) => {
                for object in documents.into_iter().flat_map(Document::into_objects) {
                    input.add(&file, object, namespace);
                }
            }
            Err(ReadError::Malformed { line, message, remedy }) => {
                input.faults.push(malformed(&file, line, &message, remedy));
            }
            Err(error) => return Err(error).with_context(|| format!("cannot read {file}")),
        }
    }
    for file in kustomizations {
        kustomize::drop_patches_and_report(&file, &mut input);
    }
    Ok(input)
}

/// Reads at most one byte more than the parser accepts.
fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if path == Path::new(STDIN) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Parses the documents of the operator's kinds, and of `other_kinds`.
fn read_documents(bytes: &[u8], other_kinds: &[&str]) -> Result<Vec<Document>, ReadError> {
    // A misspelled kind or API version is reported, so one of the two is enough.
    celld_manifest::read_kinds(bytes, |name| {
        KINDS.contains(&name) || name.starts_with(celld_api::GROUP) || other_kinds.contains(&name)
    })
}

fn malformed(file: &str, line: u64, message: &str, remedy: &str) -> Entry {
    Entry::error(Location::line(file, line), "", "celld.file.malformed", message, remedy)
}

/// Returns the path itself if it is not a folder. For a folder, returns the manifests at any depth, except for hidden
/// files and folders.
fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if path == Path::new(STDIN) || !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let is_visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
    let mut files = Vec::new();
    for entry in WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_visible) {
        let file = entry.with_context(|| format!("cannot read the folder {}", path.display()))?.into_path();
        let extension = file.extension().unwrap_or_default();
        let is_manifest = ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known));
        if (is_manifest || kustomize::is_kustomization(&file)) && file.is_file() {
            files.push(file);
        }
    }
    ensure!(!files.is_empty(), "the folder {} holds no .yaml, .yml or .json file; name one that does", path.display());
    Ok(files)
}

impl Input {
    /// Reads the labels of namespaces from the cluster, if the configurations need some that the files lack.
    pub fn complete_namespaces(&mut self, configs: &[&Config], cluster: &ClusterFlags) -> Result<()> {
        let needed = self.manifests.iter().filter_map(|manifest| manifest.namespace.as_deref());
        self.namespaces = namespaces::complete(self.namespaces.clone(), needed, configs, cluster)?;
        Ok(())
    }

    fn add(&mut self, file: &str, document: Document, default_namespace: &str) {
        let value = &document.value;
        let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
        let api_version = text(&value["apiVersion"]);
        let kind = text(&value["kind"]);
        if api_version == "v1" && kind == "Namespace" {
            return self.add_namespace(file, &document);
        }
        let is_our_group = api_version.split('/').next() == Some(celld_api::GROUP);
        let mut refuse = |field: &str, message: &str, remedy: &str| {
            self.faults.push(Entry::error(
                Location::line(file, document.line(field)),
                field,
                "celld.file.type",
                message,
                remedy,
            ));
        };
        let Some(kind) = KINDS.into_iter().find(|known| *known == kind) else {
            // Report an unknown kind in the operator's API group. If it were skipped, a misspelled fleet would look
            // valid.
            if is_our_group && kind != "CelldExplanation" {
                let near = nearest(&kind, KINDS).unwrap_or(FLEET);
                refuse("kind", &format!("{} has no kind {kind:?}", celld_api::GROUP), &format!("did you mean {near}?"));
            }
            return;
        };
        if api_version != celld_api::API_VERSION {
            return refuse(
                "apiVersion",
                &format!("{api_version:?} has no {kind}"),
                &format!("use {}", celld_api::API_VERSION),
            );
        }
        let namespace = if kind == RESERVATION {
            None
        } else {
            let written = text(&value["metadata"]["namespace"]);
            Some(if written.is_empty() { default_namespace.to_owned() } else { written })
        };
        let name = text(&value["metadata"]["name"]);
        self.manifests.push(Manifest { file: file.to_owned(), kind, namespace, name, document });
    }

    /// Keeps the labels of a Namespace. If they cannot be read for certain, they stay unknown.
    fn add_namespace(&mut self, file: &str, document: &Document) {
        let mut warn = |field: &str, message: &str, remedy: &str| {
            let location = Location::line(file, document.line(field));
            self.faults.push(Entry::error(location, field, "celld.file.type", message, remedy).into_warning());
        };
        let ambiguities = document.ambiguities();
        if let Some(Ambiguity { field, cause, .. }) =
            ambiguities.iter().find(|it| it.field.starts_with("metadata.labels"))
        {
            return warn(field, &cause.to_string(), cause.remedy());
        }
        let metadata = &document.value["metadata"];
        let Ok(labels) = Option::<Labels>::deserialize(&metadata["labels"]) else {
            return warn("metadata.labels", "a label of this Namespace is not a string", "quote its value");
        };
        let name = metadata["name"].as_str().unwrap_or_default();
        let mut labels = labels.unwrap_or_default();
        // The API server gives every namespace this label.
        labels.insert("kubernetes.io/metadata.name".to_owned(), name.to_owned());
        self.namespaces.insert(name, labels);
    }
}
