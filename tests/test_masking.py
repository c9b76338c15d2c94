"""Every secret here is made up."""

import random
import string

import corpus
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from newleaf import Example, Slot
from newleaf.data import matching
from newleaf.data.masking import Masker

FAKE = "FakeFake0000"
MASKED = {
    "write to O'Hara@bücher.de, please": "write to user@example.com, please",
    "请发到li@qq.com谢谢": "请发到user@example.com谢谢",
    "1234567@mail.com": "user@example.com",
    "mail jo @ example.com now": "mail user@example.com now",
    "jo@ example.org or jo @example.co.uk": "user@example.com or user@example.com",
    "jo . doe @ example . com": "user@example.com",
    "jo [at] example [dot] com, jo(at)example.org": "user@example.com, user@example.com",
    "it is jo dot doe at example dot com": "it is user@example.com",
    "my email is jo at example.org": "my email is user@example.com",
    "/reset?to=jo%40example.org": "/reset?to=user@example.com",
    "call +1 (555) 123-4567.": "call +0 (000) 000-0000.",
    "card 4111\u00a01111\u200b2222": "card 0000 00000000",
    "رقم ٠١٢٣٤٥٦٧": "رقم 00000000",
    "4111,1111,1111,1111": "0000,0000,0000,0000",
    "4111, 1111, 1111, 1111 or 4111:1111:1111:1111": "0000, 0000, 0000, 0000 or 0000:0000:0000:0000",
    "4111111111111111|09|28|737": "0000000000000000|00|00|000",
    "ring 555,123,4567": "ring 000,000,0000",
    "four one one one, one one": "zero zero zero zero, zero zero",
    "cvv 737 exp 09/28": "cvv 000 exp 00/00",
    "CVC2:737, valid thru 9 / 28": "CVC2:000, valid thru 0 / 00",
    "cvv737 exp0928": "cvv000 exp0000",
    "the three digits on the back are 7 3 7": "the three digits on the back are 0 0 0",
    "it expires Sep 2028": "it expires Sep 0000",
    "4111 1111 1111 1111 until 09/28 with 737": "0000 0000 0000 0000 until 00/00 with 000",
    "change the pin on my account ending in 4994 to 4821": "change the pin on my account ending in 4994 to 0000",
    "4821 is my PIN": "0000 is my PIN",
    "my pin is four eight two one": "my pin is zero zero zero zero",
    "the code you sent is 48213": "the code you sent is 00000",
    "my password is Hunter2!x": "my password is ***",
    "my password is sunshine and it fails": "my password is *** and it fails",
    "my password is sun.shine, ok": "my password is ***, ok",
    "the password for my account was Sunshine.": "the password for my account was ***.",
    "change my password to sunshine": "change my password to ***",
    "my passphrase is correct horse battery staple": "my passphrase is ***",
    'password "not a real one" fails': 'password "***" fails',
    "Password:\nsunshine\nThanks": "Password:\n***\nThanks",
    "user: jo pass: sunshine": "user: jo pass: ***",
    '{"password": "sun shine", "user": "jo"}': '{"password": "***", "user": "jo"}',
    "DB_PASSWORD=wrong TOKEN=abc": "DB_PASSWORD=*** TOKEN=***",
    "I forgot my password. I tried Hunter2! and P@ssword": "I forgot my password. I tried *** and ***",
    "Hunter2!x is my pw": "*** is my pw",
    "username jo password tiger": "username jo password ***",
    "mein Passwort ist sonnenschein": "mein Passwort ist ***",
    "the verification code is AB12CD": "the verification code is ***",
    "login jo / Hunter2": "login jo / ***",
    "mein Passwort lautet Geheim123": "mein Passwort lautet ***",
    "我的密码是Hunter2谢谢": "我的密码是***谢谢",
    "password: wrong pony lamp socket, thanks": "password: ***, thanks",
    "<db:Password>moon beam</db:Password> <user>jo</user>": "<db:Password>***</db:Password> <user>jo</user>",
    "mysqldump -u jo -P3306 -pmoonbeam shop": "mysqldump -u jo -P3306 -p*** shop",
    "the code that you emailed to me was 7351": "the code that you emailed to me was 0000",
    "send my order to jo at example dot com": "send my order to user@example.com",
    "I typed in Hunter2!x as my password": "I typed in *** as my password",
    "pin 4821 fails": "pin 0000 fails",
    "my mother's maiden name is Bloggs": "my mother's maiden name is ***",
    "postgres://jo:sunshine@localhost/db": "postgres://jo:***@localhost/db",
    f"use sk-{FAKE}{FAKE}, ghp_{FAKE} or xoxb-{FAKE}": "use ***, *** or ***",
    "AKIA" + "FAKE" * 4: "***",
    f"eyJ{FAKE}.{FAKE}.{FAKE} fails": "*** fails",
    "Authorization: Basic ZmFrZTpmYWtl": "Authorization: Basic ***",
    "my api key is notarealkey": "my api key is ***",
    "see /hooks/a1b2c3d4e5f6a1b2c3d4e5f6?x=1": "see /hooks/***?x=1",
    "a -----BEGIN RSA PRIVATE KEY-----\nfake\nfake\n-----END RSA PRIVATE KEY----- b": "a *** b",
}
KEPT = [
    "2 seats at 12:30, for 1,250 euros, @home",
    "I paid 1,250,000,000 in 2019, 2020 and 2021",
    "3 @ 4.50, and ask @jo.doe to look at example.com",
    "my password is wrong, my passcode was denied and the password is not working",
    "I need a password to open the app, and reset my password to login",
    "my password is 12 characters long",
    "Forgot password: please help",
    "I don't know what my password is. Can you reset it on iPhone15 for the 2nd time?",
    "the pin for my 401k was refused for $1000 and 2000 euros",
    "error code 404, zip code 10001, flight BA2490",
    "mein Passwort ist falsch, and my password is case-sensitive",
    "react@17.0.2 fails in render @ app.js",
    "my card expires in 2 weeks",
    "useSyncExternalStoreWithSelector(token: CancellationToken) in src/components/forms/inputs/index",
    "I saw them at shop dot com, and ordered a lamp at lamps dot net",
    "reset my password in Windows11",
    "can I pin 250 photos",
    "mysql -u jo -p shop",
    "a" * 20_000,
]


def test_masking():
    masker = Masker()
    assert {text: masker.input(text) for text in MASKED} == MASKED
    assert [masker.input(text) for text in [*MASKED.values(), *KEPT]] == [*MASKED.values(), *KEPT]


def made_up(chance):
    """A phrase with a secret, and the same phrase masked."""

    def some(alphabet, count):
        return "".join(chance.choices(alphabet, k=count))

    letters, digits = string.ascii_letters, string.digits
    gap = chance.choice([" ", ",", ", ", "-", ".", "/", ";", "|", "\n"])
    password = some(letters, 5) + some(digits, 2) + some("!#$%&*", chance.randrange(2)) + some(letters, 2)
    at = chance.choice(["@", " @ ", "@ ", " [at] "])
    frame, secret, mask = chance.choice(
        [
            (chance.choice(["my password is {}", "pwd={}", "Passwort: {}", "{} is the password"]), password, "***"),
            ("{}", chance.choice(["", "sk-", "ghp_"]) + some(letters + digits, chance.randrange(32, 65)), "***"),
            ("{}", some("0123456789abcdef", 40), "***"),
            ("{}", gap.join(some(digits, 4) for _ in range(4)), gap.replace("\n", " ").join(["0000"] * 4)),
            (chance.choice(["cvv {}", "CVC: {}", "the security code is {}"]), some(digits, 3), "000"),
            (chance.choice(["exp {}", "expiry date: {}"]), f"{chance.randint(1, 12):02}/{some(digits, 2)}", "00/00"),
            (chance.choice(["pin {}", "my PIN is {}"]), some(digits, 4), "0000"),
            ("{}", f"{some(letters, 6)}{at}{some(letters, 6)}.org", "user@example.com"),
        ]
    )
    return frame.format(secret), frame.format(mask)


def test_a_secret_goes_and_the_words_around_it_stay():
    chance = random.Random(0)
    for _ in range(1000):
        typed, masked = made_up(chance)
        before = chance.choice(["", "hello, ", "Köln 👋\n", "please  help: "])
        after = chance.choice([" and I am in ", ". Hello from ", "\nin "])
        text = f"{before}{typed}{after}Oslo"
        example = Masker().example(Example(text, "a", (Slot("city", len(text) - 4, len(text)),)))
        assert example.text == Masker().input(example.text) == f"{before}{masked}{after}Oslo"
        assert [example.text[slot.start : slot.end] for slot in example.slots] == ["Oslo"]


@settings(max_examples=150)
@given(st.lists(st.sampled_from([*" ".join(MASKED).split(), *" \n\u200b\u0301\"'=:@"]), max_size=12), st.data())
def test_any_slot_survives_any_mask(parts, data):
    text = "x" + data.draw(st.sampled_from(["", " "])).join(parts)
    end = data.draw(st.integers(1, len(text)))
    example = Masker().example(Example(text, "a", (Slot("part", 0, end),)))
    assert example.text == Masker().input(text) and example.slots[0].start == 0


def test_slots_follow_a_masked_text():
    example = Masker().example(corpus.marked("[a@b.de](to) or x[1234](pin)567 in [Oslo](city)", "a"))
    assert [example.text[s.start : s.end] for s in example.slots] == ["user@example.com", "0000000", "Oslo"]


def test_suggested_slots_follow_a_masked_text():
    text = "password: Hunter2!xyz in Oslo"
    suggested = Slot("secret", 10, 21, "Hunter2!xyz"), Slot("city", 25, 29)
    example = Masker().example(Example(text, "a", None, suggested_slots=suggested))
    assert [example.text[s.start : s.end] for s in example.suggested_slots] == ["***", "Oslo"]
    assert example.slots is None and "Hunter" not in example.line


def test_a_text_on_which_a_pattern_is_too_slow_is_hidden_whole(monkeypatch, caplog):
    monkeypatch.setattr(matching, "_SECONDS", 0.01)
    masker = Masker([r"(b|bb)+\1$"])
    assert [masker.input(text) for text in ["b" * 200 + "!", "a bb"]] == ["***", "a ***"]
    assert "took too long" in caplog.text and "bbb" not in caplog.text


@pytest.mark.parametrize(("spent", "spans"), [(0.001, [(0, 1)]), (1, None)])
def test_only_processor_time_counts_against_a_regex(monkeypatch, spent, spans):
    class Starved:
        clock = 0

        def finditer(self, text, timeout, concurrent):
            if timeout < 5:
                self.clock += spent
                raise TimeoutError
            return matching.regex.finditer("a", text)

    pattern = Starved()
    monkeypatch.setattr(matching.time, "thread_time", lambda: pattern.clock)
    assert matching.spans_in_time(pattern, "a", "a") == spans
