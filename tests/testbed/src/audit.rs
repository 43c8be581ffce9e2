//! Reads the requests of a ServiceAccount from the API server's audit log.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Seek, SeekFrom},
    path::Path,
};

use anyhow::Result;
use parking_lot::Mutex;
use serde_json::{Value, json};

/// The user name of the operator's ServiceAccount.
pub const OPERATOR: &str = "system:serviceaccount:celld-system:celld-celld-operator";

/// One request in the audit log.
#[derive(Clone, Debug)]
pub struct Request {
    /// The request's verb, as RBAC names it.
    pub verb: String,
    /// The resource's API group.
    pub group: String,
    /// The resource, with `/subresource` if it has one.
    pub resource: String,
    /// The object's namespace, or empty.
    pub namespace: String,
    /// The object's name, or empty.
    pub name: String,
    /// True if the request was a dry run.
    pub dry_run: bool,
    /// The status of the reply.
    pub code: u64,
    /// The request's body, if it was logged. The body of a delete holds its options.
    pub body: Value,
}

impl Request {
    /// Returns true if the request asked for a change, whether or not it succeeded.
    pub fn is_write(&self) -> bool {
        !self.dry_run && !matches!(self.verb.as_str(), "get" | "list" | "watch")
    }
}

/// Returns the audit policy. With `logs_all_writes`, every write that affects a fleet's members is logged with its
/// result, whoever makes the write.
pub fn policy(logs_all_writes: bool) -> Value {
    let resources = json!([
        {"group": "", "resources": ["pods", "pods/status", "persistentvolumeclaims", "persistentvolumeclaims/status", "services"]},
        {"group": "apps", "resources": ["statefulsets", "deployments"]},
        {"group": "celld.eric.dev", "resources": ["celldfleets", "celldstoragereservations"]},
    ]);
    let verbs = ["create", "update", "patch", "delete", "deletecollection"];
    let all_writes =
        logs_all_writes.then(|| json!({"level": "RequestResponse", "verbs": verbs, "resources": resources}));
    let usual = [
        json!({"level": "Request", "users": [OPERATOR], "verbs": ["delete"]}),
        json!({"level": "Metadata", "userGroups": ["system:serviceaccounts"]}),
        json!({"level": "None"}),
    ];
    json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "omitManagedFields": true,
        "rules": all_writes.into_iter().chain(usual).collect::<Vec<_>>(),
    })
}

/// Reads the audit log from a byte offset on, and parses each line only once.
#[derive(Default)]
pub struct Reader {
    start: u64,
    /// The offset of the first unread line, and the requests before that line, for each user.
    read_so_far: Mutex<HashMap<String, (u64, Vec<Request>)>>,
}

impl Reader {
    /// Returns a reader that skips every request that has been logged until now.
    pub fn from_now(folder: &Path) -> Result<Self> {
        Ok(Self { start: fs::metadata(folder.join("audit.log"))?.len(), read_so_far: Mutex::default() })
    }

    /// Returns the requests of one user.
    pub fn requests_of(&self, folder: &Path, user: &str) -> Result<Vec<Request>> {
        let mut read_so_far = self.read_so_far.lock();
        let (offset, requests) = read_so_far.entry(user.to_owned()).or_insert((self.start, Vec::new()));
        let mut file = File::open(folder.join("audit.log"))?;
        file.seek(SeekFrom::Start(*offset))?;
        let log = io::read_to_string(file)?;
        // The last line may still be being written.
        let whole_lines = &log[..log.rfind('\n').map_or(0, |end| end + 1)];
        requests.extend(parse(whole_lines, user)?);
        *offset += whole_lines.len() as u64;
        Ok(requests.clone())
    }
}

fn parse(log: &str, user: &str) -> Result<Vec<Request>> {
    let username = format!("\"username\":\"{user}\"");
    let lines = log.lines().filter(|line| line.contains(&username));
    let request = |line| {
        let event: Value = serde_json::from_str(line)?;
        let text = |pointer: &str| event.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        Ok(Request {
            verb: text("/verb"),
            group: text("/objectRef/apiGroup"),
            resource: format!("{}/{}", text("/objectRef/resource"), text("/objectRef/subresource"))
                .trim_end_matches('/')
                .to_owned(),
            namespace: text("/objectRef/namespace"),
            name: text("/objectRef/name"),
            dry_run: text("/requestURI").contains("dryRun="),
            code: event["responseStatus"]["code"].as_u64().unwrap_or_default(),
            body: event["requestObject"].clone(),
        })
    };
    lines.map(request).collect()
}
