//! What every provider must do. The end-to-end check runs it on Azure's emulator.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use metasquad::{ErrorKind, Result, StorageProvider};

type Store = Arc<dyn StorageProvider>;

/// `open` gives a new provider each time, on one store that is empty at first.
pub async fn check(open: impl Fn() -> Store) -> Result<()> {
    let store = &*open();
    what_is_missing(store).await?;
    files_and_folders(store).await?;
    moving_and_copying(store).await?;
    keys_are_taken_literally(store).await?;
    no_key_leads_outside(store).await?;
    appends_at_once_are_all_kept(open).await
}

async fn names(store: &dyn StorageProvider, folder: &str) -> Result<Vec<String>> {
    let mut names = store.list(folder).await?;
    names.sort();
    Ok(names)
}

pub async fn keys(store: &dyn StorageProvider, folder: &str) -> Result<Vec<String>> {
    Ok(store.walk(folder).await?.into_iter().map(|(key, _)| key).collect())
}

async fn what_is_missing(store: &dyn StorageProvider) -> Result<()> {
    assert_eq!((store.read("no/file").await?, store.stat("no").await?), (None, None));
    assert!(!store.exists("no").await? && !store.is_directory("no").await? && store.is_directory("").await?);
    store.delete("no/file").await?;
    store.delete_dir("no").await?;
    for result in [store.copy("no", "to/file").await, store.rename("no", "to/file").await] {
        assert_eq!(result.unwrap_err().kind(), ErrorKind::NotFound);
    }
    assert!(store.list("no").await?.is_empty() && store.list("").await?.is_empty() && store.walk("").await?.is_empty());
    Ok(())
}

async fn files_and_folders(store: &dyn StorageProvider) -> Result<()> {
    for text in ["", "\u{feff}é\r\n\0決定", &"long ".repeat(200_000), "one"] {
        store.write("a/b/c", text).await?;
        assert_eq!(store.read("./a//b/c").await?.as_deref(), Some(text));
        assert_eq!(store.stat("a/b/c").await?.unwrap().size, text.len() as u64);
    }
    store.append("a/b/c", ", twö").await?;
    store.append("a/new", "12").await?;
    store.append("a/new", "34").await?;
    store.write("top", "").await?;
    assert_eq!([store.read("a/b/c").await?.unwrap(), store.read("a/new").await?.unwrap()], ["one, twö", "1234"]);

    let stat = store.stat("a/b/c").await?.unwrap();
    assert!(!stat.is_directory && stat.modified.duration_until(Timestamp::now()).abs() < SignedDuration::from_hours(1));
    assert!(store.is_directory("a/b/").await? && store.exists("a").await? && !store.is_directory("top").await?);
    for root in ["", ".", "/"] {
        assert_eq!(names(store, root).await?, ["a", "top"]);
    }
    assert_eq!(names(store, "a/").await?, ["b", "new"]);
    assert_eq!(keys(store, "").await?, ["a/b/c", "a/new", "top"]);
    assert!(store.list("top").await?.is_empty() && store.walk("top").await?.is_empty());

    for _ in 0..2 {
        store.mkdir("a/b").await?;
        store.delete("top").await?;
    }
    assert_eq!(keys(store, "").await?, ["a/b/c", "a/new"]);
    store.delete_dir("a").await?;
    assert!(!store.exists("a").await? && store.walk("").await?.is_empty());
    Ok(())
}

async fn moving_and_copying(store: &dyn StorageProvider) -> Result<()> {
    for key in ["m/é/one", "m/é/deep/two", "m/éx", "m/taken/file"] {
        store.write(key, key).await?;
    }
    store.copy("m/é/one", "m/new/copy").await?;
    store.copy("m/éx", "m/new/copy").await?;
    store.rename("m/é", "m/far/away").await?;
    assert_eq!(
        keys(store, "m").await?,
        ["m/far/away/deep/two", "m/far/away/one", "m/new/copy", "m/taken/file", "m/éx"]
    );
    assert_eq!(store.read("m/new/copy").await?.unwrap(), "m/éx");

    store.rename("m/far/away/one", "m/new/copy").await?;
    store.rename("m/new/copy", "m/new/copy").await?;
    for to in ["m/far/inside", "m/taken"] {
        assert_eq!(store.rename("m/far", to).await.unwrap_err().kind(), ErrorKind::Refused);
    }
    assert_eq!(keys(store, "m").await?, ["m/far/away/deep/two", "m/new/copy", "m/taken/file", "m/éx"]);
    assert_eq!(store.read("m/new/copy").await?.unwrap(), "m/é/one");
    store.delete_dir("m").await
}

/// Each folder's name means something to `LIKE`, a glob or a URL, or is the start of another's.
async fn keys_are_taken_literally(store: &dyn StorageProvider) -> Result<()> {
    let mut folders =
        vec!["%", "a_c", "a*", "ab", "abc", "ab.c", "ab0", "a b+c", "a%20b", "q?x=1#y&z", "it's", "決定🙂"];
    // Its file system may well ignore case.
    if store.local_path("").is_none() {
        folders.extend(["agents", "Agents"]);
    }
    for folder in &folders {
        store.write(&format!("k/{folder}/{folder}"), folder).await?;
    }
    folders.sort();
    assert_eq!(names(store, "k").await?, folders);
    for (done, folder) in folders.iter().enumerate() {
        assert_eq!(names(store, &format!("k/{folder}")).await?, [*folder]);
        assert_eq!(store.read(&format!("k/{folder}/{folder}")).await?.as_deref(), Some(*folder));
        store.delete_dir(&format!("k/{folder}")).await?;
        assert_eq!(names(store, "k").await?, folders[done + 1..]);
    }
    Ok(())
}

async fn no_key_leads_outside(store: &dyn StorageProvider) -> Result<()> {
    store.write("kept", "").await?;
    for key in ["..", "../up", "a/../../up", "/absolute/path", "..\\up", "a\nb", &"long/".repeat(300)] {
        let results = [
            store.read(key).await.map(drop),
            store.stat(key).await.map(drop),
            store.list(key).await.map(drop),
            store.walk(key).await.map(drop),
            store.copy(key, "in").await,
            store.copy("kept", key).await,
            store.rename(key, "in").await,
            store.rename("kept", key).await,
            store.mkdir(key).await,
            store.append(key, "").await,
            store.write(key, "").await,
        ];
        assert_eq!(results.map(|result| result.unwrap_err().kind()), [ErrorKind::Invalid; 11], "{key}");
    }
    for key in ["", ".", "/", "../up"] {
        assert!(store.delete_dir(key).await.is_err() && store.delete(key).await.is_err(), "{key}");
    }
    assert_eq!(keys(store, "").await?, ["kept"]);
    Ok(())
}

async fn appends_at_once_are_all_kept(open: impl Fn() -> Store) -> Result<()> {
    let lines_of = |writer: usize| (0..10).map(move |line| format!("{writer} {line}\n"));
    let write = |writer| {
        let store = open();
        async move {
            for line in lines_of(writer) {
                store.append("logs/shared", &line).await.unwrap();
            }
        }
    };
    (0..8).map(write).collect::<tokio::task::JoinSet<_>>().join_all().await;
    let log = open().read("logs/shared").await?.unwrap();
    let mut lines: Vec<_> = log.split_inclusive('\n').collect();
    // The sort is stable, so it shows that each writer's lines have kept their order.
    lines.sort_by_key(|line| line.split(' ').next());
    assert_eq!(lines, (0..8).flat_map(lines_of).collect::<Vec<_>>());
    Ok(())
}
