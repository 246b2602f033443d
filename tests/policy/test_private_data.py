"""Secrets and personal data, in a question and in everything that an answer would store."""

import base64
import random
import string
import subprocess
import sys
import uuid

import pytest

from semcache_integrations.policy import Policy
from semcache_integrations.types import Answer, Request

POLICY = Policy()
# Put together here, so that no scanner takes this file for a leak.
RANDOM = "".join(random.Random(0).choices(string.ascii_letters + string.digits, k=48))
HEX = random.Random(0).randbytes(16).hex()
KEY = "sk-proj-" + RANDOM

SECRETS = [
    KEY,
    "sk-ant-api03-" + RANDOM,
    "sk-" + "a" * 48,
    "sk-abc123def456ghi789",
    "sk_live_" + RANDOM[:24],
    "ghp_" + RANDOM[:36],
    "github_pat_" + "11" + RANDOM,
    "glpat-" + RANDOM[:20],
    "hf_" + "aBcDeFgHiJkLmNoPqRsTuVwXyZaBcDeFgH",
    "xoxb-" + "1234567890-1234567890-" + RANDOM[:24],
    "AKIA" + "IOSFODNN7EXAMPLE",
    "AIza" + RANDOM[:35],
    "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiIxIn0." + RANDOM[:43],
    "-----BEGIN OPENSSH " + "PRIVATE KEY-----",
    "postgres://app:s3cr3tpw@db.internal/main",
    "redis://:swordfish@cache:6379",
    f"Authorization: Bearer {HEX}",
    "Authorization: Basic dXNlcjpodW50ZXIy",
    f"API_KEY={HEX}",
    f'{{"apiKey": "{HEX}"}}',
    f"OPENAI_KEY={HEX}",
    f"my key is {HEX}",
    f"https://host/v1?access_token={HEX}&page=2",
    f"https://host/file?sv=1&sig={RANDOM}",
    "aws_secret_access_key = wJalrXUtnFEMI/K7MDENG/bPxRfiCY" + "EXAMPLEKEY",
    "my password is hunter2",
    "My password is swordfish.",
    "password: Tr0ub4dor&3",
    "**Password:** $unshine99",
    'password="correct horse"',
    "the password for the admin account is P@ssword",
    "change my password to Summer2024!",
    "my PIN is 4821",
    "CVV 123",
    "the verification code is 482913",
    "密码是abc12345",
    "hunter2 is my password",
    "I tried logging in with Sunflower88 but no luck",
    "my password, Rainy$day7, stopped working",
    "user: bob pass: swordfish",
    "login: bob / hunter2",
    "Your temporary password is:\n\n`Kx7mPq2z`",
    "Password:\nswordfish",
    "| Password | Blue!Moon42 |",
    "Your password has been reset to Welcome1",
    "my password's tigerlily9",
    "482913 is your verification code",
    "the code they texted me is 482 913, verification fails",
    "my verification code is 482 913",
    "I changed my pin from 1234 to 9921",
    "the gate code is 4471#",
    "Here's my API key, it fails: 4f9a1c7e2b6d8035f1a9c4e7b2d68053",
    "product key VK7JG-NPHTM-C97JM-9MPGT-3V66T",
    "sshpass -p 'tulip99' ssh root@box",
    "CREATE USER bob IDENTIFIED BY 'marmalade';",
    "Server=db;User Id=sa;Password=Lemon.Tree5;",
    'requests.get(url, auth=("bob", "Gr33nTea!"))',
    "my pw is kj3h!xx9 and it doesnt work",
    "curl -u admin:hunter22 https://example.org/api",
    "mysql -u root -pS3cretPass1 mydb",
    "Cookie: sessionid=8d2k1m4n7p0q3r6s9t2u5v8w1x4y7z0a",
    "My seed phrase is witch collapse practice feed shame open despair creek road again ice least",
    "<password>Winter!2023</password>",
    "My security answer is Fluffy",
    "PGPASSWORD=orchid psql -h db",
    "ftp user anna, pass Qwerty123",
    "my pasword is Teapot!42",
    "they sent me code 551902 but it expired",
    f"the key you gave me, {HEX}, is invalid",
]
PERSONAL = [
    "jane.doe@example.com",
    "JANE+shop@Mail.Example.CO.UK",
    "<jörg@müller.de>",
    "jane＠example．com",
    "https://host/u?email=jane%40example.com",
    "4111111111111111",
    "4111 1111 1111 1111",
    "4111\u00a01111\u00a01111\u00a01111",
    "5500-0000-0000-0004 12/27",
    "3782 822463 10005",
    "卡号4111111111111111是",
    "card number 1234 5678 9012 3456",
    "DE89 3704 0044 0532 0130 00",
    "gb82west12345698765432",
    "BE68 5390 0754 7034 and then",
    "account number is 12345678",
    "acct #00123456",
    "routing number 021000021",
    "sort code 20-00-00",
    "123-45-6789",
    "SSN 123456789",
    "passport number X1234567",
    "390.533.447-05",
    "555-123-4567",
    "(415) 555-2671",
    "415.555.2671",
    "415 555 2671",
    "415‑555‑2671",
    "+1 415 555 2671",
    "+14155552671",
    "+44 (0)20 7946 0958",
    "+49 30 901820",
    "020 7946 0958",
    "07911123456",
    "06 12 34 56 78",
    "call me at 4155552671",
    "my phone number is 555-1234",
    "手机13812345678",
    "the account number for my savings is 55512349",
    "12345678 is my account number",
    "Account number:\n00991234",
    "4111 - 1111 - 1111 - 1111",
    "219 09 9999",
    "EIN 12-3456789",
    "you can get me on 4158675309",
    "0171 2345678",
    "٠٧٩١١١٢٣٤٥٦",
    "98765 43210",
    "jane_doe at yahoo.com",
    "john(at)acme(dot)org",
    "I was born on March 3, 1984",
    "Your shipping address is 12 Elm Street, Leeds",
    "Employee ID: E0048213",
    "NI number AB 12 34 56 C",
    "MRN: 00482913",
    "my member ID is XQH482913375",
    "jane dot doe at gmail dot com",
    "jane.doe[at]gmail[dot]com",
    "jane.doe @ gmail.com",
    "text 4158675309",
    "my date of birth is 04/12/1986",
    "DOB: 1986-04-12",
    "I live at 42 Wallaby Way, Sydney 2000",
    "my acct no. is 7789-2210-33",
    "Medicare number 1EG4-TE5-MK73",
    "my licence number is MORGA753116SM9IJ",
    "please deliver to 18 Birch Road, Bristol",
    "ABCPE1234F",
    "2341 2341 2346",
    "54362315-K",
    "11010519491231002X",
    "FR14 2004 1010 0505 0001 3M02 606",
    "MT84MALT011000012345MTLCAST001S",
]
HARMLESS = [
    "Python 3.11.7, Chrome 120.0.6099.109 and Windows 10.0.19045.3803",
    "2024-01-15T10:30:00.123456+01:00, 01.02.2024 and 01-02-2024 10:30",
    "from 1914-1918, 2020 2021 2022 2023",
    "error 0x80070005, ORA-12541, exit code 137 and CVE-2021-44228",
    "192.168.100.200 or 10.0.0.0/8",
    "2147483647 and 9223372036854775807",
    "3.141592653589793 and 0.4111111111111111",
    "$1,234,567.89 or 1 000 000 000",
    "0 1 1 2 3 5 8 13 21 34 55",
    "sizes 128 256 1024 and 100 200 300 400",
    "01001000 01101001",
    "40.712776 -74.005974",
    "ISBN 978-0-306-40615-7 or 0-306-40615-2",
    "arXiv 2502.03771, doi 10.1145/3292500.3330701",
    f"commit {HEX}, request {uuid.UUID(HEX)}",
    "git@github.com:psf/requests.git, react@18.2.0, logo@2x.png, @pytest.mark.slow",
    "AbstractSingletonProxyFactoryBean2 and Wav2Vec2ForSequenceClassification",
    "sk-learn-compatible-estimators and hf_hub_download",
    "export OPENAI_API_KEY=sk-your-api-key-goes-here",
    'client = OpenAI(api_key="YOUR_API_KEY")',
    'api_key = os.environ["API_KEY_2"]',
    "password = getpass()",
    "password: str",
    "connect(user=user, password=password)",
    "postgres://user:password@db.example.com/main",
    "Authorization: Bearer <token>",
    "Your password must have 12 characters. A password is 8-64 characters long.",
    "If the password is incorrect, choose Forgot password!",
    "My password is expired.",
    "Make sure the password is complex. Reset your password 24/7 on the Basic 100GB-storage plan.",
    "Reset your password: click the link.",
    'Click "Forgot password" and then "Send".',
    "To reset your password:\n1. Open settings\n2. Choose Security",
    "max_tokens=100000 and the token limit is 128000",
    "The primary key is user_id2, and the public key is 2048-bit",
    "The access token is base64-encoded, and the secret is HS256-signed",
    "Connect GPIO pin 13 to pin 100",
    "the card costs 1,500,000 and the account 2024-01-15",
    "Hash the password with Argon2id or PBKDF2-HMAC-SHA256 and 600000 iterations.",
    "How do I sign in to Office365 on Windows11?",
    "login fails with error 0x80070005",
    "password reset gives AADSTS50126",
    "use caching_sha2_password for the password plugin",
    "mysql -u root -p mydb",
    "curl -u username:password https://example.org",
    "curl -u $USER:$TOKEN https://example.org",
    "docker login -u me -p $TOKEN",
    "docker run -p 8080:80 nginx",
    "A password needs one of !@#$%^&* and 8-64 characters",
    "the password regex ^(?=.*[A-Z])(?=.*\\d).{8,}$",
    "Set the token lifetime to 3600 seconds",
    "session timeout 1800000",
    "Enter your password:\n\nThen click Save.",
    "Steps to reset the password:\n1. Open settings",
    "class Foo:\n    pass\nx = 1",
    "first pass: tokenize",
    "A seed phrase is a list of twelve words that lets you restore the wallet when it is lost",
    "Look at example.com for details",
    "Sign in at outlook.com",
    "A @ B.T multiplies",
    "compute sin 1234567",
    "Einstein's date of birth is 14 March 1879",
    "What is my IP address? 192.168.1.1",
    "What does order 4158675309 mean",
    "12345 * 345678 = 4267394910",
    "the savings of 250000 over ten years",
    "log in at https://acme.com/login?next=%2Fhome&v=2",
    "Python3.11 is the password tool",
    "Login page uses bootstrap5 and html5",
    "The card number must have 16 digits",
    "x86_64-unknown-linux-gnu",
    "The token is sent as X-Auth-Token in the header",
    "from passlib.hash import pbkdf2_sha256",
    "Sign in with OAuth2.0 and SAML2.0",
    "the API key from 2024-01-15-release-notes",
    "ports 8080 8443 9090 9200",
    "2341 2341 2347, 54362315-L, 5500000000000005 and DE88370400440532013000 fail their checks",
]


def asked(text):
    reason = POLICY.refusal(Request(text, scope={"user": "u"}))
    return reason and reason.name


def answered(text="Fine.", instructions="", **answer):
    reason = POLICY.answer_refusal(Request("q", instructions=instructions), Answer(text, **answer))
    return reason and reason.name


def everywhere(text):
    return {
        asked(f"Check: {text}"),
        answered(f"Here it is: {text}"),
        answered(payload={"choices": [{"reasoning": f"I see {text}"}]}),
        answered(payload={"parsed": {"value": text}}),
        answered(payload={"parsed": {text: 1}}),
    }


@pytest.mark.parametrize("text", SECRETS)
def test_a_secret_is_found_wherever_it_would_be_stored(text):
    assert everywhere(text) == {"secret"}


@pytest.mark.parametrize("text", PERSONAL)
def test_personal_data_is_found_wherever_it_would_be_stored(text):
    assert everywhere(text) == {"personal_data"}


@pytest.mark.parametrize("text", HARMLESS)
def test_look_alikes_stay_cacheable(text):
    assert everywhere(text) == {None}


def test_the_keys_of_unknown_services_are_found_by_their_randomness():
    chance = random.Random(1)
    alphabet = string.ascii_letters + string.digits
    found = [asked("Why does " + "".join(chance.choices(alphabet, k=40))) for _ in range(500)]
    assert found.count("secret") >= 490


def test_a_field_name_in_structured_output_labels_its_value():
    assert answered(payload={"password": "hunter2"}) == "secret"
    assert answered(payload={"phone": 4155552671}) == "personal_data"
    assert answered(payload={"cards": [4111111111111111]}) == "personal_data"
    assert answered(payload={"national_id": "123456789"}) == "personal_data"


def test_a_source_name_is_read_too():
    assert answered(sources=(f"https://host/a.pdf?token={HEX}",)) == "secret"


def test_ids_timestamps_hashes_and_vectors_in_a_payload_trip_nothing():
    chance = random.Random(2)
    for _ in range(300):
        name = "".join(chance.choices(string.ascii_letters + string.digits, k=29))
        payload = {
            "id": f"chatcmpl-{name}",
            "tool_calls": [{"id": f"call_{name}"}],
            "raw": f'{{"id": "msg_{name}", "type": "message"}}',
            "node_id": str(uuid.UUID(bytes=chance.randbytes(16))),
            "message_id": str(chance.randrange(10**15, 10**16)),
            "created": chance.randrange(10**9, 10**19),
            "created_at": "2025-06-01T12:00:00.123456789Z",
            "total_duration": chance.randrange(10**9, 10**13),
            "evidence": [chance.randbytes(size).hex() for size in (4, 8, 16, 32)],
            "cache_key": chance.randbytes(16).hex(),
            "signature": base64.b64encode(chance.randbytes(300)).decode(),
            "encrypted_content": base64.urlsafe_b64encode(chance.randbytes(300)).decode(),
            "embedding": [chance.random() for _ in range(8)],
            "token_usage": {"total_tokens": chance.randrange(10**7)},
            "logprobs": [{"token": "Hello", "bytes": [72, 101], "logprob": -0.1}],
            "model_name": "claude-3-5-sonnet-20241022",
        }
        assert answered(payload=payload, sources=(payload["node_id"], name)) is None, payload


@pytest.mark.parametrize(
    ("published", "quoted"),
    [
        ("Write to Help@Acme.com.", "Email **help@acme.com**."),
        ("Call +1 (800) 555-0199", "Call 800-555-0199 from 9 to 5"),
        ("Call 800-555-0199 24/7", "Call +1 800 555 0199."),
        ("Tel. +44 20 7946 0958", "Ring 020 7946 0958."),
        ("Tel. 020 7946 0958 9am to 5pm", "Ring us on 020 7946 0958."),
        ("邮箱是help@acme.com或电话", "请联系help@acme.com获取帮助"),
        ("Phone: 555-0199", "Phone 555-0199"),
    ],
)
def test_a_contact_address_may_be_quoted_from_the_prompt_or_a_document(published, quoted):
    assert answered(quoted) == "personal_data"
    assert answered(quoted, instructions=published) is None
    assert answered(quoted, documents=("Other text", published), payload=[quoted]) is None


def test_a_published_address_excuses_no_other():
    assert answered("Ask n@acme.com", instructions="Ask ann@acme.com") == "personal_data"
    assert answered("a@acme.com, b@acme.com", instructions="a@acme.com") == "personal_data"
    assert answered("Call 800-555-0198", instructions="Call 800-555-0199") == "personal_data"


def test_a_secret_or_a_card_may_not_be_quoted_from_anywhere():
    assert answered(KEY, instructions=KEY, documents=(KEY,)) == "secret"
    card = "4111 1111 1111 1111"
    assert answered(card, instructions=card, documents=(card,)) == "personal_data"


def test_a_secret_is_found_deep_in_a_long_text():
    padding = "Some ordinary words. " * 5000
    assert asked(f"{padding}{KEY} {padding}") == "secret"


def test_the_phone_library_loads_only_when_a_number_needs_it():
    script = (
        "import sys; from semcache_integrations.policy import Policy;"
        "from semcache_integrations.types import Request;"
        "Policy().refusal(Request('What changed in version 3.11.7 on 2023-12-04?'));"
        "sys.exit('phonenumbers' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
