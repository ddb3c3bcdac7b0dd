//! Hides what looks like a secret in text that leaves this machine.
//!
//! `leakguard` knows credentials by their shape. Any other value is known only by the name that it is given.

use std::sync::LazyLock;

use leakguard::{Kind, Mask, Redactor};
use regex::{Captures, Regex};

const MASK: &str = "[masked]";

static BY_SHAPE: LazyLock<Redactor> = LazyLock::new(|| {
    let personal = [
        Kind::Email,
        Kind::CreditCard,
        Kind::IpV4,
        Kind::IpV6,
        Kind::UsSsn,
        Kind::MacAddress,
        Kind::PhoneNumber,
        Kind::Iban,
    ];
    // A reviewer needs addresses and test data to read as they are.
    personal.iter().fold(Redactor::new(), Redactor::without).mask(Mask::fixed(MASK))
});

/// In each, the second group is the secret, and the others stay.
static BY_NAME: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let name = r"[\w.-]*(?:token|secret|passw(?:or)?d|passphrase|_pass|_pwd|credentials?|(?:api|access|private|secret|signing|encryption|license|master)[_-]?key|(?-i:_KEY))(?:[_-](?:id|key|base|value|[0-9]+|(?-i:[A-Z]+)))*";
    // Markdown's stars and backticks, or JSON's quotes, around a name.
    let closing = r#"[*`"'\\]*"#;
    let (quoted, bare) = (r#""[^"\n]+"|'[^'\n]+'"#, r#"[^\s"'`&;,)=][^\s"'`&;]*"#);
    let patterns = [
        format!(r#"(\b{name}=)({quoted}|["']?{bare})"#),
        // In a runner's summary it is a count.
        format!(r"(\b(?-i:PASS)=)({quoted}|[0-9]*[A-Z][^\s`&;]*)"),
        format!(r#"(\b{name}{closing}[ \t]*[:=][ \t*]*\\?)({quoted})"#),
        // Prose says "the token: it expires", so here a value must have a digit.
        format!(r#"(\b(?:{name}|authorization){closing}[ \t]*[:=][ \t*]*`?)([\w+/.~=!@#%^*-]*[0-9][\w+/.~=!@#%^*-]{{3,}}|[\w+/.~=!@#%^*-]{{5,}}[0-9][\w=]*)"#),
        format!(r"(--{name}[ \t]+)({quoted}|[^\s<`-][^\s`]*)"),
        r#"(\b(?:authorization["']?[ \t]*[:=][ \t]*["']?(?:bearer|basic|token)|(?:x-api-key|cookie):)[ \t]+)([^\s"'`]+)"#.into(),
        r"(\bbearer[ \t]+)([\w+/.~=-]{20,})".into(),
        r#"(\bcurl\b[^\n]*?[ \t](?:-u|--user)[ \t=]*["']?[^\s:"']+:)([^\s"'`]+)"#.into(),
        r"(\bmysql[a-z]*[ \t](?:[^\n]*?[ \t])?(?-i:-p))([^\s`]+)".into(),
        format!(r"(\bset[ \t]+{name}[ \t]+)([\w+/=-]{{16,}})"),
        // Elsewhere `-p` is a port or a path.
        format!(r"(\b(?:login|twine|sshpass|mongo[a-z]*)[ \t](?:[^\n;&|]*?[ \t])??(?-i:-p)[ \t=]*)({quoted}|[^\s`-][^\s`]*)"),
        format!(r"(\bredis-cli[ \t](?:[^\n;&|]*?[ \t])?(?-i:-a)[ \t]+)({quoted}|[^\s`]+)"),
        format!(r"(\bsecrets?[ \t][^\n;&|]*?[ \t](?:-b|--body|--value|--secret-string|--from-literal=[\w.-]+)[ \t=]+)({quoted}|[^\s`]+)"),
        format!(r"(\becho[ \t]+(?:-n[ \t]+)?)({quoted}|[^\s`|]+)([ \t]*\|[^\n;&]*?(?:--password-stdin|--with-token|secret set|sudo -S))"),
        // A user's name is short, and a token in its place is not.
        r"(\b[a-z][a-z0-9+]*://)([\w.~%+=-]{20,})((?::[^\s/@]*)?@)".into(),
        // `leakguard` lacks these shapes.
        r"()(\b(?:(?:glpat|glrt|gldt|pypi|xapp|xoxe|tskey)-[\w-]{20,}|(?:npm|hf|whsec|rk_live|rk_test|sk_test|dop_v1|dckr_pat|shpat|lin_api|ntn|sbp|gsk|rubygems)_[\w-]{24,}|(?-i:hvs|SG|ya29)\.[\w.-]{24,}|AGE-SECRET-KEY-[\w]{20,}))".into(),
        r"(hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/|api\.telegram\.org/bot)([\w/:-]+)".into(),
        r"([?&;](?:sig|signature|x-amz-signature|key|AccountKey)=)([\w%+/=-]{20,})".into(),
        // A key that was cut short has no last line for `leakguard` to find.
        r"(-----BEGIN [A-Z ]*PRIVATE KEY-----[\s↵]*)([A-Z0-9+/=\s↵]{16,})".into(),
    ];
    patterns.iter().map(|pattern| Regex::new(&format!("(?i){}", ascii_only(pattern))).expect("it is valid")).collect()
});

/// Unicode's classes would take many milliseconds to compile. A `\w` has to stand in brackets.
fn ascii_only(pattern: &str) -> String {
    pattern.replace(r"\b", r"(?-u:\b)").replace(r"\w", "[:word:]")
}

pub fn mask_secrets(text: &str) -> String {
    let mut masked = BY_SHAPE.clean(text);
    for pattern in BY_NAME.iter() {
        let hide = |found: &Captures| match is_harmless(&found[2]) {
            true => found[0].into(),
            false => format!("{}{MASK}{}", &found[1], found.get(3).map_or("", |after| after.as_str())),
        };
        masked = pattern.replace_all(&masked, hide).into_owned();
    }
    masked
}

/// Whether a value only says where the secret is, or that there is none.
fn is_harmless(value: &str) -> bool {
    let value = value.trim_matches(['"', '\'']);
    let is_variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['(', '{']) || name.chars().all(|letter| letter.is_ascii_uppercase() || letter == '_')
    });
    is_variable || value == MASK || ["true", "false", "none", "null"].contains(&value.to_lowercase().as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_known_by_its_name() {
        for (text, masked) in [
            ("API_TOKEN=abc ./deploy.sh", "API_TOKEN=[masked] ./deploy.sh"),
            ("export DB_PASSWORD='two words'; make", "export DB_PASSWORD=[masked]; make"),
            ("STRIPE_KEY=abc PGPASSWORD=\"cut sh", "STRIPE_KEY=[masked] PGPASSWORD=[masked] sh"),
            ("AWS_SECRET_ACCESS_KEY=wJalr/K7MD+x aws", "AWS_SECRET_ACCESS_KEY=[masked] aws"),
            (r#"{"apiKey": "abc", "n": 1}"#, r#"{"apiKey": [masked], "n": 1}"#),
            ("password: hunter2", "password: [masked]"),
            ("API_TOKEN_STAGING=abc PASS=swordfish make", "API_TOKEN_STAGING=[masked] PASS=[masked] make"),
            ("**API_TOKEN**: hunter2, or API_TOKEN: `hunter2`", "**API_TOKEN**: [masked], or API_TOKEN: `[masked]`"),
            (r#"{\"password\": \"abc\"}"#, r#"{\"password\": \[masked]}"#),
            ("Authorization: a1b2c3d4", "Authorization: [masked]"),
            ("mysql -uroot -pswordfish -P 3306", "mysql -uroot -p[masked] -P 3306"),
            (
                "aws configure set aws_secret_access_key wJalrXUtnFEMI/K7MD",
                "aws configure set aws_secret_access_key [masked]",
            ),
            ("https://hooks.slack.com/services/T0/B0/abc", "https://hooks.slack.com/services/[masked]"),
            ("git clone https://a1B2c3D4e5F6g7H8i9J0k1@git.test/x", "git clone https://[masked]@git.test/x"),
            ("docker login -u ann -p swordfish r.test", "docker login -u ann -p [masked] r.test"),
            ("sshpass -p 'two words' ssh -p 22 a", "sshpass -p [masked] ssh -p 22 a"),
            ("redis-cli -h db -a swordfish ping", "redis-cli -h db -a [masked] ping"),
            ("gh secret set DEPLOY --body swordfish", "gh secret set DEPLOY --body [masked]"),
            ("echo swordfish | docker login --password-stdin", "echo [masked] | docker login --password-stdin"),
            ("login --password swordfish --now", "login --password [masked] --now"),
            ("/x?access_token=abc&page=2", "/x?access_token=[masked]&page=2"),
            ("-H 'Authorization: Bearer abc'", "-H 'Authorization: Bearer [masked]'"),
            ("with Bearer abcdefghij0123456789", "with Bearer [masked]"),
            ("curl -s -u ann:swordfish x.test", "curl -s -u ann:[masked] x.test"),
            ("-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEA0Z3…", "-----BEGIN RSA PRIVATE KEY-----\n[masked]…"),
        ] {
            assert_eq!(mask_secrets(text), masked);
            assert_eq!(mask_secrets(masked), masked);
        }
    }

    #[test]
    fn a_secret_is_known_by_its_shape() {
        // Put together here, so that no scanner takes this file for a leak.
        let tail = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8";
        for start in [
            "ghp_",
            "sk-ant-api03-",
            "sk_live_",
            "xoxb-",
            "glpat-",
            "npm_",
            "hf_",
            "pypi-",
            "whsec_",
            "xapp-1-",
            "hvs.",
            "AGE-SECRET-KEY-",
        ] {
            assert_eq!(mask_secrets(&format!("use {start}{tail} here")), "use [masked] here", "{start}");
        }
        assert!(!mask_secrets("psql postgres://ann:swordfish@db.test/shop").contains("swordfish"));
    }

    #[test]
    fn ordinary_words_stay() {
        for text in [
            "the token: it expires after 30 s",
            "max_tokens=4096, sort_key=name, has_token=true",
            "API_TOKEN=$TOKEN make, or TOKEN=\"$(cat f)\"",
            "if token == other",
            "docker run -p 80:80 web; mkdir -p login; git clone ssh://git@git.test/x",
            "PASS=12 FAIL=0",
            "the token: `parse` drops it",
            "test_password.py:12: fails; tests/test_token.py::test_v2",
            "ann@example.com at 127.0.0.1:8000, commit 7cf487ae0251f8ab5ac853dc7706470285055465",
        ] {
            assert_eq!(mask_secrets(text), text);
        }
    }
}
