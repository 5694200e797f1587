import base64
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from bot.text.redaction import Redactor
from bot.text.user_patterns import PatternError

clean = Redactor().clean
SECRET = "Zq7xK2mWp9"
# Tokens are put together here, so that secret scanners do not take this file for a leak.
FILLER = "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"


@pytest.mark.parametrize(
    "form",
    [
        "postgres://app:§@db:5432/shop",
        "redis://:§@cache:6379/0",
        "postgres://app:§@db/shop?application_name=web@node1",
        "https://app:§@registry/@scope/pkg",
        "git+https://app:§@git.example.org/team/lib.git@v1.2",
        "oci://app:§@registry/site@sha256:" + "0f3a" * 16,
        "mongodb+srv://app:§@db.example.org/?retryWrites=true",
        "app:§@tcp(db:3306)/shop",
        "jdbc:postgresql://db/shop?user=app&password=§&ssl=true",
        "jdbc:oracle:thin:app/§@db:1521/shop",
        "Server=db;User Id=app;Password=§;Encrypt=true",
        "host=db password=§ dbname=shop",
        "https://blob.example.org/a?sv=2024&sig=§&se=1",
        "https://hooks.slack.com/services/§",
        "DB_PASSWORD=§",
        "+ export PGPASSWORD=§",
        "MYSQL_PWD=§ mysql shop",
        "AWS_SECRET_ACCESS_KEY=§",
        "SECRET_KEY_BASE=§",
        "APP_KEY=§",
        "jwt=§",
        "The admin password is §",
        "client_secret=§&grant_type=client_credentials",
        "-Dspring.datasource.password=§ -jar app.jar",
        'level=info token="§" user=app',
        "  password: §",
        "api_key: '§'",
        "password = §",
        'password = "§"',
        "'password' => '§',",
        ':password=>"§"',
        '{"user":"app","password":"§"}',
        '{"accessToken": "§", "ttl": 5}',
        r'{"body":"{\"password\":\"§\"}"}',
        "{'secret': '§'}",
        '{"name":"DB_PASSWORD","value":"§"}',
        "- name: API_TOKEN\n  value: §",
        "<password>§</password>",
        "define('DB_PASSWORD', '§');",
        "Authorization: Bearer §",
        "> authorization: Basic §",
        "curl -H 'X-Api-Key: §' https://web",
        "PRIVATE-TOKEN: §",
        "X-Vault-Token: §",
        "Cookie: §",
        "migrate --password § up",
        "migrate --db-password=§ up",
        "Command '['tool', '--token', '§']' returned non-zero exit status 1.",
        "mysql -h db -u app -p§ shop",
        "#0 /app/db.php(12): PDO->__construct('mysql:host=db;d...', 'app', '§', Array)",
        "#1 /app/db.php(3): mysqli_connect('db', 'app', '§')",
        "+ wp config set DB_PASSWORD '§' --quiet",
        "GET /login?next=%2Fapi%3Ftoken%3D§%26page%3D2",
        "curl -u app:§ https://web",
        "redis-cli -h cache -a § ping",
        "docker login -u app -p § registry.example.org",
        "CREATE USER 'app'@'%' IDENTIFIED BY '§';",
        "create user app identified by '§';",
        "ALTER ROLE app WITH PASSWORD '§';",
    ],
)
def test_a_secret_is_masked_and_its_surroundings_stay(form):
    secret = f"id={SECRET}" if form.startswith("Cookie") else SECRET
    assert clean(form.replace("§", secret)) == form.replace("§", "[redacted]")


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("postgres://app:p@ss:w0rd@db/shop", "postgres://app:[redacted]@db/shop"),
        ("postgres://app:ab/cd+ef@db/shop", "postgres://app:[redacted]@db/shop"),
        ("postgres://app:p@ss/w0rd@db/shop", "postgres://app:[redacted]@db/shop"),
        ("postgres://app:ab/c@d/ef@db:5432/shop", "postgres://app:[redacted]@db:5432/shop"),
        ("mysql+pymysql://app:12/p@s.s/@db", "mysql+pymysql://app:[redacted]@db"),
        ("https://app:p@ss/w0rd@git.example.org:8443/a.git", "https://app:[redacted]@git.example.org:8443/a.git"),
        ("https://app:ab/c@d/ef@git.example.org", "https://app:[redacted]@git.example.org"),
        ('password="two words" next=1', 'password="[redacted]" next=1'),
        ("+ 'PASSWORD=two words'", "+ 'PASSWORD=[redacted]'"),
        ("password: secret", "password: [redacted]"),
        ("password: correct horse battery", "password: [redacted]"),
        (r'{"password":"a\"b","n":1}', '{"password":"[redacted]","n":1}'),
        ("password=pässwörd✓ ok", "password=[redacted] ok"),
        ("pass\x1b[1mword=hun\u200bter2", "password=[redacted]"),
    ],
)
def test_an_awkward_secret_is_masked_whole(text, wanted):
    assert clean(text) == wanted


@pytest.mark.parametrize(
    "prefix",
    [
        "ghp_",
        "github_pat_",
        "glpat-",
        "xoxb-",
        "xapp-",
        "AIza",
        "sk_live_",
        "npm_",
        "hvs.",
        "sk-proj-",
        "eyJhbGciOiJ9.",
    ],
)
def test_a_token_is_known_by_its_shape(prefix):
    assert clean(f"rejected {prefix}{FILLER} today") == "rejected [redacted] today"


def test_an_aws_key_id_is_masked():
    assert clean("key AKIA" + FILLER[:16].upper() + " is inactive") == "key [redacted] is inactive"


KEY_LINES = base64.encodebytes(random.Random(1).randbytes(500)).decode().replace("\n", "")
KEY_LINES = [KEY_LINES[at : at + 64] for at in range(0, len(KEY_LINES), 64)]
KEY = ["-----BEGIN RSA PRIVATE" + " KEY-----", *KEY_LINES, "-----END RSA PRIVATE" + " KEY-----"]


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(KEY),
        "\r\n".join(KEY),
        " ".join(KEY),
        '{"pem":"' + "\\n".join(KEY) + '"}',
        "\n".join("    " + line for line in KEY),
        "\n".join("2026-10-01T10:00:00Z INFO " + line for line in KEY),
        "\n".join(KEY[:-1]),
        "\n".join(KEY[3:]),
    ],
    ids=["plain", "crlf", "one line", "json", "indented", "prefixed", "no end", "no start"],
)
def test_no_line_of_a_private_key_is_left(text):
    cleaned = clean(f"loading the key\n{text}\nError: bad key format")
    assert [line for line in KEY_LINES if line[:12] in cleaned] == []
    assert cleaned.startswith("loading the key\n")
    assert cleaned.endswith("\nError: bad key format")


@pytest.mark.parametrize(
    "text",
    [
        "synced to 4be1a90c7d2aa9be41c07d2aa4be1a90c7d2aa9b",
        "registry.example.org:5000/app:1.2@sha256:" + "0f3a" * 16,
        "oci://registry.example.org:5000/app@sha256:" + "0f3a" * 16,
        "0f3a" * 16 + "\n" + "9c1d" * 16,
        "uid 0b0e7c1e-58d2-4a0f-9f6e-3d1f0c9a7b21",
        'secret "db" not found',
        'Error: secrets "db-password" not found',
        "couldn't find key password in Secret ns/name",
        "Error: couldn't find key DB_PASSWORD in Secret tenant-b/db",
        'MountVolume.SetUp failed for volume "token" : secret "api-token" not found',
        'MountVolume.SetUp failed for volume "creds" : references non-existent secret key: password',
        'secrets is forbidden: User "system:serviceaccount:ns:app" cannot list resource "secrets"',
        "Unable to retrieve some image pull secrets (regcred); attempting to pull the image may not succeed.",
        "failed to authorize: failed to fetch anonymous token: unexpected status: 401 Unauthorized",
        "failed to fetch oauth token: unexpected status from GET request: 403 Forbidden",
        "pull access denied, repository may require authorization: server message: insufficient_scope",
        "failed to sync secret cache: timed out waiting for the condition",
        "open /var/run/secrets/kubernetes.io/serviceaccount/token: no such file or directory",
        "error getting credentials: exec plugin is missing",
        'FATAL: password authentication failed for user "app"',
        "Access denied for user 'app'@'10.0.0.1' (using password: YES)",
        "the password is 90 days old",
        "the password is incorrect",
        'reading the password: secret "db" not found',
        "fe_sendauth: no password supplied",
        "/hook.sh: line 4: DB_PASSWORD: unbound variable",
        "/hook.sh: 4: API_TOKEN: parameter not set",
        "KeyError: 'DB_PASSWORD'",
        "SyntaxError: Unexpected token: '}'",
        "invalid token: signature is invalid",
        "Error: --password is required",
        "PASSWORD_FILE=/run/secrets/db",
        "PWD=/app",
        "secretName: db-credentials",
        "automountServiceAccountToken: false",
        "PASS: test_login",
        "--- PASS: TestToken (0.01s)",
        "Can't locate revision identified by '9be41c07d2aa'",
        "Duplicate entry '7' for key 'PRIMARY'",
        "git@git.example.org:team/repo.git",
        "ssh://git@git.example.org:22/team/repo.git",
        "https://web.example.org:8443/users/a@example.org",
        "https://host:8080/@scope/pkg",
        "https://host:8080/@scope/pkg@1.2.0",
        "jdbc:mysql://db:3306/shop?user=app@example.org",
        "mkdir -p /srv/mysql",
        "Please set DB_PASSWORD before running the migration",
        "mysql -h db -P 3306 -p",
    ],
)
def test_hashes_and_ordinary_errors_stay(text):
    assert clean(text) == text


def test_a_users_pattern_adds_to_the_rules():
    redactor = Redactor([r"ACME-\d{6}", r"^licence .*$"])
    text = "id ACME-123456, password=x1\nlicence 1 2 3\nend"
    assert redactor.clean(text) == "id [redacted], password=[redacted]\n[redacted]\nend"


def test_a_users_pattern_may_hold_any_letters():
    assert Redactor([r"(?i)schlüssel \S+"]).clean("é SCHLÜSSEL größe é") == "é [redacted] é"


@pytest.mark.parametrize(
    ("pattern", "reason"), [("(", "not valid"), (r"(?<=a)b", "RE2"), (r"(a)\1", "RE2"), ("a*", "matches empty text")]
)
def test_a_bad_pattern_is_refused_with_the_reason(pattern, reason):
    with pytest.raises(PatternError, match=reason):
        Redactor([pattern])


@pytest.mark.parametrize(
    ("pattern", "wanted"), [(r"(a+)+b", "a" * 200_000), (r"a*b|a", "[redacted]")], ids=["nested", "rescan"]
)
def test_a_pattern_that_would_backtrack_for_ever_gives_its_answer(pattern, wanted):
    assert Redactor([pattern]).clean("a" * 200_000) == wanted


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("\x1b[31;1mred\x1b[0m", "red"),
        ("\x1b]0;title\x07text", "text"),
        ("\x1b]8;;https://example.org\x1b\\link\x1b]8;;\x1b\\", "link"),
        ("10%\r50%\rdone\r\nnext", "done\nnext"),
        ("a\x00b\x07c\u202ed", "abcd"),
        ("lone \udc80surrogate", "lone surrogate"),
        ("cut \x1b[3", "cut "),
        ("tab\tand 日本語", "tab\tand 日本語"),
    ],
)
def test_terminal_codes_become_what_a_person_would_have_seen(text, wanted):
    assert clean(text) == wanted


def test_threads_may_share_a_redactor():
    with ThreadPoolExecutor(4) as pool:
        cleaned = list(pool.map(clean, (f"{n} password=x{n}" for n in range(500))))
    assert cleaned == [f"{n} password=[redacted]" for n in range(500)]
