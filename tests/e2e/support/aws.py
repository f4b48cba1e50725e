"""Records of AWS's logs. The key is made up."""

import json
from datetime import UTC, datetime

from support.savefile import SECOND
from support.traffic import START

KEY_ID = "ASIA" + "Q7XK2M9RT4WC8YHF"
CREDENTIALS = json.dumps({"Code": "Success", "AccessKeyId": KEY_ID, "Token": "t"}).encode()
LOOKUP = json.dumps(
    {
        "query_timestamp": "2026-03-14T12:00:00Z",
        "query_name": "a.example.net.",
        "query_type": "A",
        "rcode": "NOERROR",
        "answers": [{"Rdata": "203.0.113.9", "Type": "A"}],
        "srcaddr": "10.0.0.5",
        "srcport": "41000",
        "transport": "UDP",
    }
)


def call(second, address, key_id=KEY_ID):
    """A CloudTrail record, that many seconds after a capture's start."""
    time = datetime.fromtimestamp(START // SECOND + second, UTC)
    identity = {"accessKeyId": key_id, "arn": "arn:aws:sts::1:assumed-role/web/i-0a1"}
    return json.dumps(
        {
            "eventTime": time.strftime("%Y-%m-%dT%H:%M:%SZ"),
            "eventSource": "s3.amazonaws.com",
            "eventName": "ListBuckets",
            "sourceIPAddress": address,
            "userIdentity": identity,
        }
    )
