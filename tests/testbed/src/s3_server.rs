//! A real MinIO on the real node's address, with a certificate from a private CA.

use std::{fs, net::TcpStream, path::PathBuf, process::Command};

use anyhow::Result;

use crate::{Cluster, certificates, installed, real_node::ADDRESS, wait_for};

/// An S3-compatible server with one bucket.
pub struct S3Server {
    /// The server's `https` URL.
    pub url: String,
    /// The certificate of the CA that signed the server's, as PEM.
    pub ca: String,
    bucket_folder: PathBuf,
}

impl S3Server {
    /// The server takes requests that are signed with this key ID.
    pub const ACCESS_KEY_ID: &str = "test-key-id";
    /// The server takes requests that are signed with this key.
    pub const SECRET_ACCESS_KEY: &str = "test-secret-key";

    /// Returns true if the bucket has an object with this key.
    pub fn has(&self, key: &str) -> bool {
        self.bucket_folder.join(key).join("xl.meta").is_file()
    }
}

impl Cluster {
    /// Starts a server that Pods on the real node can reach.
    pub fn start_s3_server(&self, bucket: &str, port: u16) -> Result<S3Server> {
        let certificates = self.folder().join("s3-certificates");
        let data = self.folder().join("s3-data");
        let bucket_folder = data.join(bucket);
        fs::create_dir(&certificates)?;
        fs::create_dir_all(&bucket_folder)?;
        certificates::write(&certificates, &[ADDRESS])?;
        fs::rename(certificates.join("server.crt"), certificates.join("public.crt"))?;
        fs::rename(certificates.join("server.key"), certificates.join("private.key"))?;

        let address = format!("{ADDRESS}:{port}");
        let mut minio = Command::new(installed("s3/bin/minio")?);
        minio.args(["server", "--address", &address, "--certs-dir"]).arg(&certificates).arg(&data).envs([
            ("MINIO_ROOT_USER", S3Server::ACCESS_KEY_ID),
            ("MINIO_ROOT_PASSWORD", S3Server::SECRET_ACCESS_KEY),
            ("MINIO_BROWSER", "off"),
            ("MINIO_UPDATE", "off"),
            // Without this, MinIO refuses a folder on the same disk as the system.
            ("MINIO_CI_CD", "on"),
        ]);
        self.processes.spawn_daemon("minio", &mut minio)?;
        wait_for("MinIO", || Ok(TcpStream::connect(&address)?))?;
        let ca = fs::read_to_string(certificates.join("ca.crt"))?;
        Ok(S3Server { url: format!("https://{address}"), ca, bucket_folder })
    }
}
