//! A real OCI registry on loopback, with oras and cosign to use it.

mod proxy;
mod tokens;

use std::{
    fs,
    net::{TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::{Child, Command},
};

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

pub use self::proxy::{Fault, Proxy, ReceivedRequest};
use crate::{certificates, installed, output, processes::Processes, wait_for};

/// Registries have this loopback address to themselves, so a stopped one keeps its port.
const ADDRESS: &str = "127.0.0.6";

/// The authentication that a registry requires of its clients.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// The registry requires no credentials, and uses plain HTTP.
    Open,
    /// The registry requires a password, and uses TLS with a private CA.
    Password,
    /// The registry requires a bearer token, and uses plain HTTP. Anyone gets a token to pull from `public/`.
    Token,
}

/// A running CNCF Distribution registry.
pub struct Registry {
    /// The registry's address and port.
    pub host: String,
    access: Access,
    process: Option<Child>,
    _token_service: Option<Runtime>,
    processes: Processes,
}

impl Registry {
    /// The name of the registry's only user.
    pub const USER: &str = "ci";
    /// The user's initial password, which is also the user's refresh token.
    pub const PASSWORD: &str = "first-password";

    /// Starts an empty registry.
    pub fn start(access: Access) -> Result<Self> {
        let processes = Processes::new()?;
        let host = Proxy::closed_address()?;
        let mut config =
            json!({"version": "0.1", "storage": {"filesystem": {"rootdirectory": "data"}}, "http": {"addr": host}});
        let mut token_service = None;
        match access {
            Access::Open => {}
            Access::Password => {
                certificates::write(processes.folder(), &[ADDRESS])?;
                config["http"]["tls"] = json!({"certificate": "server.crt", "key": "server.key"});
                config["auth"] = json!({"htpasswd": {"realm": "test", "path": "htpasswd"}});
            }
            Access::Token => {
                let (runtime, settings) = tokens::start(processes.folder())?;
                token_service = Some(runtime);
                config["auth"] = json!({"token": settings});
            }
        }
        fs::write(processes.folder().join("registry.yml"), config.to_string())?;
        let mut registry = Self { host, access, process: None, _token_service: token_service, processes };
        registry.set_password(Self::PASSWORD)?;
        registry.resume()?;
        Ok(registry)
    }

    /// Ends the process, and keeps its content.
    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// Starts the registry's process, with the content that it had before it was stopped.
    pub fn resume(&mut self) -> Result<()> {
        let mut command = Command::new(installed("debian/usr/bin/docker-registry")?);
        self.process = Some(self.processes.spawn("registry", command.env_clear().args(["serve", "registry.yml"]))?);
        wait_for("the registry", || TcpStream::connect(&self.host).map(drop).with_context(|| self.log()))
    }

    /// Restarts a registry that uses TLS with another certificate, which then also serves as its CA.
    pub fn set_self_signed(&mut self, certificate: &rcgen::CertificateParams) -> Result<()> {
        let key = rcgen::KeyPair::generate()?;
        let pem = certificate.self_signed(&key)?.pem();
        fs::write(self.folder().join("server.key"), key.serialize_pem())?;
        fs::write(self.folder().join("server.crt"), &pem)?;
        fs::write(self.ca_file(), pem)?;
        self.stop();
        self.resume()
    }

    /// Makes this the only password that is accepted, and logs oras and cosign in with it.
    pub fn set_password(&self, password: &str) -> Result<()> {
        self.set_login(Self::USER, password)?;
        Ok(fs::write(self.folder().join("config.json"), self.docker_config(password).to_string())?)
    }

    /// Makes this the only user and password that are accepted.
    pub fn set_login(&self, user: &str, password: &str) -> Result<()> {
        Ok(fs::write(self.folder().join("htpasswd"), format!("{user}:{}\n", bcrypt::hash(password, 4)?))?)
    }

    /// Returns the Docker configuration that `docker login` or a pull Secret would hold.
    pub fn docker_config(&self, password: &str) -> Value {
        json!({"auths": {&self.host: {"auth": BASE64_STANDARD.encode(format!("{}:{password}", Self::USER))}}})
    }

    /// Returns this registry's entry under `registries` in the operator's configuration.
    pub fn entry(&self) -> Result<Value> {
        Ok(match self.access {
            Access::Password => json!({"ca": fs::read_to_string(self.ca_file())?}),
            Access::Open | Access::Token => json!({"plainHttp": true}),
        })
    }

    /// Returns the path of the certificate of the registry's CA.
    pub fn ca_file(&self) -> PathBuf {
        self.folder().join("ca.crt")
    }

    /// Returns the folder in which oras and cosign run. The folder also serves as `DOCKER_CONFIG`.
    pub fn folder(&self) -> &Path {
        self.processes.folder()
    }

    /// Returns the registry's log, which includes every request.
    pub fn log(&self) -> String {
        fs::read_to_string(self.processes.log_file("registry")).unwrap_or_default()
    }

    /// Pushes with oras as one layer of this media type, or of oras's own. Returns the reference by digest.
    pub fn oras_push(&self, repository: &str, component: &[u8], media_type: Option<&str>) -> Result<String> {
        fs::write(self.folder().join("plugin.wasm"), component)?;
        let layer = media_type.map_or_else(|| "plugin.wasm".to_owned(), |kind| format!("plugin.wasm:{kind}"));
        let pushed = self.oras(&["push", "--format=json", &format!("{}/{repository}:latest", self.host), &layer])?;
        Ok(serde_json::from_str::<Value>(&pushed)?["reference"].as_str().context("oras gave no reference")?.to_owned())
    }

    /// Runs oras against this registry.
    pub fn oras(&self, arguments: &[&str]) -> Result<String> {
        self.tool(
            "oras",
            &[arguments, &[if self.access == Access::Password { "--ca-file=ca.crt" } else { "--plain-http" }]].concat(),
        )
    }

    /// Returns the public half of the cosign key of this name, which is made on first use.
    pub fn public_key(&self, name: &str) -> Result<String> {
        let file = self.folder().join(format!("{name}.pub"));
        if !file.exists() {
            self.tool("cosign", &["generate-key-pair", "--output-key-prefix", name])?;
        }
        Ok(fs::read_to_string(file)?)
    }

    /// Makes the cosign key of this name from a private key in PEM, and returns its public half.
    pub fn import_key(&self, name: &str, private_key: &str) -> Result<String> {
        fs::write(self.folder().join("imported.pem"), private_key)?;
        self.tool("cosign", &["import-key-pair", "--key=imported.pem", "--output-key-prefix", name])?;
        self.public_key(name)
    }

    /// Runs `cosign sign` or `cosign attest` with the key of this name. With a local signing configuration and trusted
    /// root, cosign calls no public service.
    pub fn cosign(&self, key: &str, arguments: &[&str]) -> Result<()> {
        self.public_key(key)?;
        fs::write(self.folder().join("signing.json"), self.tool("cosign", &["signing-config", "create"])?)?;
        let root = json!({"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"});
        fs::write(self.folder().join("root.json"), root.to_string())?;
        let access = if self.access == Access::Password { "--registry-cacert=ca.crt" } else { "--allow-http-registry" };
        let flags =
            ["--yes", &format!("--key={key}.key"), "--signing-config=signing.json", "--trusted-root=root.json", access];
        self.tool("cosign", &[arguments, &flags].concat()).map(drop)
    }

    fn tool(&self, name: &str, arguments: &[&str]) -> Result<String> {
        let mut command = Command::new(installed(&format!("oci/bin/{name}"))?);
        command.env_clear().env("HOME", self.folder()).env("DOCKER_CONFIG", self.folder()).env("COSIGN_PASSWORD", "");
        output(command.current_dir(self.folder()).args(arguments), "")
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Serves on a free port until the runtime is dropped.
fn serve(router: axum::Router) -> Result<(Runtime, String)> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let listener = TcpListener::bind("127.0.0.7:0")?;
    let host = listener.local_addr()?.to_string();
    listener.set_nonblocking(true)?;
    runtime.spawn(async move { axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await });
    Ok((runtime, host))
}
