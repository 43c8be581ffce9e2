//! Tests that commands find the cluster wherever kubectl does.

use std::{
    fs,
    io::{self, BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    thread,
};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use celld_testbed::{Cluster, Proxy};
use serde_json::{Value, json};

use crate::{
    clusters::shared,
    support::{Folder, assert_has, merged, text, yaml},
};

const STATUS: &str = "status -n kube-public";

fn admin() -> Value {
    yaml(&fs::read_to_string(shared().kubeconfig()).unwrap())
}

/// Serves each connection to a loopback port on a thread of its own. `serve` gets the head of the first request.
fn listen(serve: impl Fn(String, BufReader<TcpStream>) -> io::Result<()> + Clone + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let serve = serve.clone();
            thread::spawn(move || {
                let mut reader = BufReader::new(stream);
                let mut head = String::new();
                while reader.read_line(&mut head)? > 2 {}
                serve(head, reader)
            });
        }
    });
    address
}

#[test]
fn files_in_kubeconfig_may_be_missing_empty_or_partial() {
    let (folder, admin) = (Folder::new(), admin());
    folder.write("no-context", include_str!("../fixtures/clients/kubeconfig-no-context.yaml"));
    folder.write("empty", "");
    folder.write("whole", admin.to_string());
    folder.write(".kube/config", format!("\u{feff}{}", serde_saphyr::to_string(&admin).unwrap().replace('\n', "\r\n")));
    folder.write("context", json!({"current-context": "local", "contexts": admin["contexts"]}).to_string());
    folder.write("deep/token", format!("{}\n", text(&admin["users"][0]["user"]["token"])));
    let user = "users: [{name: admin, user: {tokenFile: token, client-certificate: '', client-key: ''}}]";
    folder.write("deep/user", format!("{user}\ncontexts: [{{name: unused, context: {{namespace: a}}}}]"));
    let mut cluster = admin["clusters"][0].clone();
    fs::copy(text(&cluster["cluster"]["certificate-authority"]), folder.write("deep/ca.crt", "")).unwrap();
    cluster["cluster"]["certificate-authority"] = "ca.crt".into();
    folder.write("deep/cluster", json!({"clusters": [cluster]}).to_string());
    folder.write("elsewhere", "current-context: other");
    folder.write("broken", "users:\n- name: a\n  user: {token: a-secret\n");
    for (list, flags, code, words) in [
        ("absent:no-context::empty:whole", "", 0, "no fleet"),
        ("context:deep/cluster:deep/user", "", 0, "no fleet"),
        ("", "", 0, "no fleet"),
        ("elsewhere:whole", "--context local", 0, "no fleet"),
        ("broken", "--kubeconfig whole", 0, "no fleet"),
        ("elsewhere:whole", "", 2, "the kubeconfig has no context other"),
        ("context:deep/user", "", 2, "the kubeconfig has no cluster local"),
        ("absent:no-context", "", 2, "cannot find a cluster"),
        ("broken:whole", "", 2, "cannot read the kubeconfig broken"),
        ("whole", "--kubeconfig absent", 2, "cannot read the kubeconfig absent"),
    ] {
        let variables = [("KUBECONFIG", list), ("HOME", folder.path().to_str().unwrap())];
        let run = folder.run_with(&variables, &format!("{STATUS} {flags}"), "").ends(code, &[words]);
        assert!(!run.err.contains("a-secret"), "{run:?}");
    }
}

#[test]
fn a_proxy_is_taken_from_the_variables_or_the_kubeconfig_but_not_for_this_machine() {
    let (folder, mut config) = (Folder::new(), admin());
    folder.write("direct", config.to_string());
    let server = text(&config["clusters"][0]["cluster"]["server"]).trim_start_matches("https://").to_owned();
    // This proxy takes a request for any host to the API server, if the request has the password.
    let proxy = listen(move |head, mut from_client| {
        assert_has(&head, &["CONNECT kubernetes.default.svc:443", &BASE64_STANDARD.encode("me:secret")]);
        let mut to_client = from_client.get_ref().try_clone()?;
        let mut to_server = TcpStream::connect(&server)?;
        let mut from_server = to_server.try_clone()?;
        to_client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        thread::spawn(move || io::copy(&mut from_server, &mut to_client));
        io::copy(&mut from_client, &mut to_server).map(drop)
    });
    let proxy = format!("http://me:secret@{proxy}");
    config["clusters"][0]["cluster"]["server"] = "https://kubernetes.default.svc".into();
    folder.write("behind", config.to_string());
    config["clusters"][0]["cluster"]["proxy-url"] = proxy.clone().into();
    folder.write("named", config.to_string());
    let closed = Proxy::closed_address().unwrap();
    for (file, https_proxy, no_proxy) in
        [("behind", &proxy, "example.com,"), ("named", &closed, "*"), ("direct", &closed, "")]
    {
        let variables = [("KUBECONFIG", file), ("HTTPS_PROXY", https_proxy), ("NO_PROXY", no_proxy)];
        folder.run_with(&variables, STATUS, "").ends(0, &["no fleet"]);
    }
}

#[test]
fn an_expired_oidc_token_is_renewed_by_kubectl_and_the_new_refresh_token_is_saved() {
    let (folder, mut config) = (Folder::new(), admin());
    let users = fs::read_to_string(shared().folder().join("tokens.csv")).unwrap();
    let valid = users.lines().last().unwrap().split(',').next().unwrap().to_owned();
    let tokens = json!({"id_token": valid, "access_token": "a", "token_type": "bearer", "refresh_token": "second"});
    // This provider gives the same answer to the request for its metadata and to the request for a token.
    let provider = listen(move |head, mut stream| {
        let host = head.lines().find_map(|line| line.strip_prefix("Host: ")).unwrap();
        let body = merged(tokens.clone(), json!({"token_endpoint": format!("http://{host}/token")})).to_string();
        let head = format!("HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {}", body.len());
        write!(stream.get_mut(), "{head}\r\nConnection: close\r\n\r\n{body}")?;
        io::copy(&mut stream, &mut io::sink()).map(drop)
    });
    let expired = format!("e30.{}.a", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp":1}"#));
    let settings = json!({"idp-issuer-url": format!("http://{provider}"), "client-id": "a", "id-token": expired, "refresh-token": "first"});
    config["users"][0]["user"] = json!({"auth-provider": {"name": "oidc", "config": settings}});
    let file = folder.write("config", config.to_string());
    let tools = Cluster::tools_folder().unwrap();
    let status = |path: &str| folder.run_with(&[("PATH", path)], &format!("{STATUS} --kubeconfig config"), "");

    let refusal = status("/absent").ends(2, &["the OIDC token has expired", "put kubectl on the PATH"]);
    assert_eq!(refusal.err.lines().count(), 1);
    status(tools.to_str().unwrap()).ends(0, &["no fleet"]);
    assert_has(&fs::read_to_string(file).unwrap(), &["refresh-token: second"]);
    status("/absent").ends(0, &["no fleet"]);
}
