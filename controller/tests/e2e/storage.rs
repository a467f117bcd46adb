//! Azure Blob Storage, through Microsoft's emulator.

#[path = "../cli/storage/conformance.rs"]
mod conformance;
#[path = "../cli/storage/scenarios.rs"]
mod scenarios;

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::{StreamExt, TryStreamExt, stream};
use metasquad::{BlobStorage, Result, StorageProvider};
use rustix::process::{Pid, Signal, kill_process};

use self::scenarios::*;
use crate::support::*;

const URL: &str = "az://shared/our/federation";
/// Of the account `squad`, which exists only in the emulator.
const KEY: &str = "YSBrZXkgdGhhdCBvbmx5IHRlc3RzIHVzZQ==";
/// Signed with that key, as are the two below. Azurite deletes no blob for this kind, so it only makes the container.
const ACCOUNT_SAS: &str =
    "sv=2019-12-12&ss=b&srt=sco&sp=rwdlac&se=2099-01-01&sig=JNG%2BlXWtmHmKXwsj4nYVLlinORlReGKPyYEC7xOEuCU%3D";
const SAS: &str = "sv=2019-12-12&sr=c&sp=rcwdl&se=2099-01-01&sig=CjAFvTIGOFC%2Blc6yLSpZeTkP43J%2BGtTeV2huLuAvknk%3D";
const READ_ONLY_SAS: &str =
    "sv=2019-12-12&sr=c&sp=rl&se=2099-01-01&sig=s6KmH6nNwr2JbH3NZBmlzJWQg4QVUKxNfxS2WvxZ%2FEs%3D";
const PART_OF_SIGNATURE: &str = "lc6yLSpZeTkP43J";
const WITH_KEY: (&str, &str) = ("AZURE_STORAGE_ACCOUNT_KEY", KEY);
const WITH_SAS: (&str, &str) = ("AZURE_STORAGE_SAS_TOKEN", SAS);

fn variables(port: u16, credential: (&str, &str)) -> Vec<(String, String)> {
    let endpoint = format!("http://127.0.0.1:{port}/squad");
    let place = [("AZURE_STORAGE_ACCOUNT_NAME", "squad"), ("AZURE_STORAGE_ENDPOINT", &endpoint)];
    let all = place.into_iter().chain([("AZURE_ALLOW_HTTP", "true"), credential]);
    all.map(|(name, value)| (name.into(), value.into())).collect()
}

/// It has the container `shared`, and keeps its port and its blobs over a restart.
struct Azurite {
    home: Repo,
    port: u16,
    process: Option<Child>,
}

impl Azurite {
    fn new() -> Self {
        let mut azurite = Self { home: Repo::empty(), port: free_port(), process: None };
        azurite.start();
        let url = format!("http://127.0.0.1:{}/squad/shared?restype=container&{ACCOUNT_SAS}", azurite.port);
        let create = move || reqwest::blocking::Client::builder().no_proxy().build()?.put(url).body("").send();
        // The blocking client may not run inside a runtime.
        assert_eq!(std::thread::spawn(create).join().unwrap().unwrap().status(), 201);
        azurite
    }

    fn start(&mut self) {
        let mut command = self.home.program("azurite-blob", &self.home.root);
        command.args(["--blobHost", "127.0.0.1", "--blobPort", &self.port.to_string()]);
        command.args(["--disableTelemetry", "--silent", "--skipApiVersionCheck"]);
        command.env("AZURITE_ACCOUNTS", format!("squad:{KEY}")).stdout(Stdio::null());
        self.process = Some(command.spawn().expect("azurite-blob is on the PATH"));
        eventually(|| TcpStream::connect(("127.0.0.1", self.port)).is_ok());
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.process.as_ref().unwrap()), signal).unwrap();
    }

    fn stop(&mut self) {
        self.signal(Signal::TERM);
        self.process.take().unwrap().wait().unwrap();
    }

    fn variables(&self, credential: (&str, &str)) -> Vec<(String, String)> {
        variables(self.port, credential)
    }

    fn open(&self, url: &str) -> Arc<dyn StorageProvider> {
        Arc::new(BlobStorage::open(url, self.variables(WITH_KEY)).unwrap())
    }
}

impl Drop for Azurite {
    fn drop(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().and_then(|()| process.wait()).unwrap();
        }
    }
}

#[tokio::test]
async fn azure_conforms() -> Result<()> {
    let azurite = Azurite::new();
    let neighbour = azurite.open("az://shared/our");
    neighbour.write("federation-2/file", "").await?;
    conformance::check(|| azurite.open(URL)).await?;
    assert_eq!(
        conformance::keys(&*neighbour, "").await?,
        ["federation-2/file", "federation/kept", "federation/logs/shared"]
    );
    Ok(())
}

/// The port of a gateway that passes on every request, and says of each write that works that it has failed.
fn gateway_that_loses_answers(port: u16, lost: &'static AtomicUsize) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let own = listener.local_addr().unwrap().port();
    let relay = move |mut client: TcpStream| -> std::io::Result<()> {
        let (mut server, mut buffer) = (TcpStream::connect(("127.0.0.1", port))?, [0; 4096]);
        let (mut requests, mut onward) = (client.try_clone()?, server.try_clone()?);
        std::thread::spawn(move || std::io::copy(&mut requests, &mut onward));
        while let length @ 1.. = server.read(&mut buffer)? {
            if buffer.starts_with(b"HTTP/1.1 201") {
                lost.fetch_add(1, Ordering::SeqCst);
                buffer[..12].copy_from_slice(b"HTTP/1.1 502");
            }
            client.write_all(&buffer[..length])?;
        }
        Ok(())
    };
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|client| drop(std::thread::spawn(move || relay(client))))
    });
    own
}

#[tokio::test]
async fn an_append_whose_answer_is_lost_is_made_once() -> Result<()> {
    static LOST: AtomicUsize = AtomicUsize::new(0);
    let azurite = Azurite::new();
    let store = BlobStorage::open(URL, variables(gateway_that_loses_answers(azurite.port, &LOST), WITH_KEY))?;
    store.append("log", "one").await?;
    store.append("log", ", two").await?;
    assert_eq!((store.read("log").await?.unwrap(), LOST.load(Ordering::SeqCst)), ("one, two".into(), 2));
    Ok(())
}

#[tokio::test]
async fn a_listing_goes_past_its_first_page() -> Result<()> {
    const PAGE: usize = 5000;
    let azurite = Azurite::new();
    let (store, keys) =
        (azurite.open("az://shared"), Vec::from_iter((0..PAGE + 3).map(|number| format!("{number:05}"))));
    stream::iter(&keys).map(|key| store.write(key, "")).buffer_unordered(8).try_collect::<()>().await?;
    assert_eq!(store.list("").await?, keys);
    assert_eq!(conformance::keys(&*store, "").await?, keys);
    Ok(())
}

#[test]
fn azure_holds_everything_and_never_its_own_credentials() {
    let azurite = Azurite::new();
    let operator = Operator::new(URL, azurite.variables(WITH_SAS));
    operator.uses_the_store_for_everything();
    assert_eq!(operator.repo.sh("ls .squad"), "teams.json");
    let transcript = operator.stored("transcripts", "output.log");
    assert!(transcript.contains("[REDACTED]") && !transcript.contains(PART_OF_SIGNATURE), "{transcript}");
}

#[test]
fn federations_that_share_a_container_lose_no_learning() {
    let azurite = Azurite::new();
    nothing_learned_at_once_is_lost(&[WITH_KEY, WITH_SAS].map(|with| Operator::new(URL, azurite.variables(with))));
}

#[test]
fn work_waits_while_azure_is_away() {
    let mut azurite = Azurite::new();
    let operator = Operator::new(URL, azurite.variables(WITH_SAS));
    azurite.stop();
    let said = operator.keeps_work_until_the_store_is_back(|| azurite.start());
    assert!(said.contains(URL) && !said.contains(PART_OF_SIGNATURE), "{said}");

    azurite.signal(Signal::STOP);
    operator.cli("learn 'Said to a silent server'").warns(&["timed out", "Kept on this machine"]);
    azurite.signal(Signal::CONT);
    assert_eq!(operator.json("storage flush")["sent"], 1);
    assert_eq!(operator.json("learnings query")["learnings"].as_array().unwrap().len(), 3);
}

#[test]
fn a_token_that_may_only_read_goes_on_reading() {
    let azurite = Azurite::new();
    let mut operator = Operator::new(URL, azurite.variables(WITH_SAS));
    operator.cli("skills add retries --content 'Back off.'").ok();
    operator.variables = azurite.variables((WITH_SAS.0, READ_ONLY_SAS));
    operator.cli("learn 'The gateway is slow'").warns(&["403", "Kept on this machine"]);
    assert_has(operator.cli("skills show retries").ok(), &["Back off."]);
    operator.variables = azurite.variables(WITH_SAS);
    assert_eq!(operator.json("storage flush")["sent"], 1);
}

#[test]
fn a_wrong_credential_or_container_is_named_and_no_secret_is() {
    let (azurite, expired) = (Azurite::new(), SAS.replace("2099", "2001"));
    for (url, credential, reason) in [
        (URL, (WITH_KEY.0, "YW5vdGhlciBrZXk="), "403"),
        (URL, (WITH_KEY.0, "YW5vdGhlciBrZXk, mistyped"), "cannot use the store"),
        (URL, (WITH_SAS.0, &expired), "403"),
        ("az://missing", WITH_KEY, "ContainerNotFound"),
    ] {
        let operator = Operator::new(url, azurite.variables(credential));
        for line in ["--json storage status", "storage show learnings/log.jsonl"] {
            let said = format!("{:?}", operator.cli(line).fails(&[reason]));
            assert!(!said.contains("YW5vdGhl") && !said.contains(PART_OF_SIGNATURE), "{said}");
        }
    }
}

#[test]
fn a_store_goes_through_every_provider_unchanged() {
    let azurite = Azurite::new();
    let operator = Operator::new(URL, azurite.variables(WITH_KEY));
    let first = operator.repo.root.join("first");
    (0..40)
        .for_each(|number| write(first.join(format!("é {}/{number}%.md", number % 3)), "ü\r\n".repeat(number * 2000)));
    for step in ["file://first", "sqlite://store.db", URL, "file://last"].windows(2) {
        let line = format!("storage migrate {}", step.join(" "));
        assert_eq!([&operator.json(&line)["copied"], &operator.json(&line)["unchanged"]], [40, 40]);
    }
    operator.repo.sh("diff -r first last");
}
