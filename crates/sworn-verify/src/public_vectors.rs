//! The public test vectors of RFC 6962 and C2SP signed-note, from the folder that
//! `SWORN_VECTORS` names.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::log::Checkpoint;
use crate::{Hash, PublicKey};

fn folder(name: &str) -> Option<PathBuf> {
    let folder = std::env::var_os("SWORN_VECTORS").map(|vectors| Path::new(&vectors).join(name));
    folder.or_else(|| {
        // The test harness would hide what `eprintln!` says.
        let why = format!("skipped: set SWORN_VECTORS to a folder that holds {name}\n");
        std::io::Write::write_all(&mut std::io::stderr(), why.as_bytes()).unwrap();
        None
    })
}

fn files(path: PathBuf) -> Vec<PathBuf> {
    match std::fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files(entry.unwrap().path())).collect(),
        Err(_) => vec![path],
    }
}

/// A hash of any other length cannot be decoded, which is a rejection.
fn hash(base64: &Value) -> Option<Hash> {
    BASE64_STANDARD.decode(base64.as_str()?).ok()?.try_into().ok().map(Hash)
}

fn run(name: &str, passes: impl Fn(&Value, &[Hash]) -> Option<bool>) {
    let Some(folder) = folder(name) else { return };
    let mut outcomes = [0, 0];
    for path in files(folder) {
        let case: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let proof: Option<Vec<Hash>> =
            case["proof"].as_array().into_iter().flatten().map(hash).collect();
        let passed = proof.and_then(|proof| passes(&case, &proof)).unwrap_or(false);
        assert_eq!(Some(!passed), case["wantErr"].as_bool(), "{}", path.display());
        outcomes[usize::from(passed)] += 1;
    }
    assert!(outcomes[0] > 0 && outcomes[1] > 0, "{outcomes:?}");
}

fn checkpoint(size: &Value, root: &Value) -> Option<Checkpoint> {
    // Where a root's value does not matter, the vectors put a short phrase in its place.
    let mut bytes = BASE64_STANDARD.decode(root.as_str()?).ok()?;
    if bytes.starts_with(b"don't care") {
        bytes.resize(32, 0);
    }
    Some(Checkpoint { size: size.as_u64()?, root: Hash(bytes.try_into().ok()?) })
}

#[test]
fn rfc_6962_inclusion() {
    run("rfc6962/inclusion", |case, proof| {
        Some(checkpoint(&case["treeSize"], &case["root"])?.includes(
            case["leafIdx"].as_u64()?,
            hash(&case["leafHash"])?,
            proof,
        ))
    });
}

#[test]
fn rfc_6962_consistency() {
    run("rfc6962/consistency", |case, proof| {
        Some(
            checkpoint(&case["size2"], &case["root2"])?
                .extends(&checkpoint(&case["size1"], &case["root1"])?, proof),
        )
    });
}

#[test]
fn signed_note() {
    let Some(folder) = folder("signed-note") else { return };
    let [note, key] = ["example.note", "example.vkey"]
        .map(|name| std::fs::read_to_string(folder.join(name)).unwrap());
    let parsed: PublicKey = key.parse().unwrap();
    assert_eq!(parsed.to_string(), key.trim());
    assert_eq!(parsed.open_note(note.as_bytes()), note.split_inclusive('\n').next());
    assert_eq!(parsed.open_note(format!("!{note}").as_bytes()), None);
}
