//! Secret keys in files, and the randomness that they and all seeds come from.

use std::path::{Path, PathBuf};

use sworn_engine::{RootKey, Signer};
use sworn_types::codec::{Malformed, Reader};
use sworn_types::format::Record;
use sworn_verify::PublicKey;

use crate::error::{Error, Result, at};
use crate::files;

pub(crate) const DIRECTORY: &str = "keys";
/// Read only to certify a signing key, so it can be kept offline.
pub(crate) const ROOT: &str = "root.key";
/// The number of its format follows.
const HEADER: &str = "sworn secret key v";

pub(crate) fn random() -> Result<[u8; 32]> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(Error::Random)?;
    Ok(bytes)
}

/// Makes a new secret, in a file that is durable when this returns.
pub(crate) fn write_secret(path: &Path) -> Result<[u8; 32]> {
    let secret = random()?;
    let text = format!("{HEADER}{}\n{}\n", Record::SECRET_KEY.version(), hex::encode(secret));
    files::replace(path, text.as_bytes()).map(|()| secret)
}

pub(crate) fn read_secret(path: &Path) -> Result<[u8; 32]> {
    let bytes = std::fs::read(path).map_err(at(path))?;
    let (text, wrong) = (String::from_utf8_lossy(&bytes), || Error::NotAKey(path.to_owned()));
    let parts = text.strip_prefix(HEADER).and_then(|rest| rest.split_once(char::is_whitespace));
    let (format, digits) = parts.ok_or_else(wrong)?;
    match Reader::new(&[format.parse().map_err(|_| wrong())?]).version(Record::SECRET_KEY) {
        Err(Malformed::Later(later)) => Err(later.into()),
        Err(_) => Err(wrong()),
        Ok(_) => hex::FromHex::from_hex(digits.trim()).map_err(|_| wrong()),
    }
}

pub(crate) fn signing_path(data: &Path, serial: u64) -> PathBuf {
    data.join(DIRECTORY).join(format!("signing-{serial}.key"))
}

/// Makes a root key and a signing key, and returns the public key and the certificate.
pub(crate) fn generate(data: &Path) -> Result<(PublicKey, Vec<u8>)> {
    files::create_private_dir(&data.join(DIRECTORY))?;
    let root = RootKey::new(&write_secret(&data.join(DIRECTORY).join(ROOT))?);
    let signer = root.certify(&write_secret(&signing_path(data, 1))?, 1);
    Ok((root.public(), signer.certificate().to_vec()))
}

pub(crate) fn signer(data: &Path, certificate: Vec<u8>) -> Result<Signer> {
    let path = signing_path(data, sworn_verify::key::serial(&certificate)?);
    let signer = Signer::new(&read_secret(&path)?, certificate);
    if signer.is_certified() { Ok(signer) } else { Err(Error::damaged(&path, "it is another key")) }
}

/// Checks a publisher's signing key, and its root key unless that is kept offline.
pub(crate) fn check(data: &Path, key: &PublicKey, certificate: Vec<u8>) -> Result<()> {
    let root = data.join(DIRECTORY).join(ROOT);
    if root.exists() && RootKey::new(&read_secret(&root)?).public() != *key {
        return Err(Error::NotAKey(root));
    }
    signer(data, certificate).map(drop)
}
