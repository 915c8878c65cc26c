"""Map MediaCrawler's field names to ours, and tell from them which platform a line is from."""

from collections.abc import Mapping
from typing import Any

# Our name for each of its fields. Where two have one, the first that a line has counts.
COMMON_NAMES = {
    "note_id": "post_id",
    "aweme_id": "post_id",
    "note_url": "url",
    "aweme_url": "url",
    "cover_url": "cover",
    "image_list": "cover",
    "type": "kind",
    "aweme_type": "kind",
    "time": "published_at",
    "create_time": "published_at",
    "last_modify_ts": "observed_at",
    "user_id": "creator_id",
    "nickname": "creator_name",
    "liked_count": "liked",
    "like_count": "liked",
    "interaction": "liked",
    "comment_count": "commented",
    "collected_count": "saved",
    "share_count": "shared",
    "sub_comment_count": "replies",
    "parent_comment_id": "parent_id",
    "videos_count": "works",
    "follows": "following",
}
_VIDEO_NAMES = {"video_id": "post_id", "video_url": "url", "video_cover_url": "cover", "video_type": "kind"}
# These come before the common ones, and replace them.
PLATFORM_NAMES = {
    "wb": {
        "content": "title",
        # Some releases write a `create_time` that is eight hours late.
        "create_date_time": "published_at",
        "comments_count": "commented",
        "shared_count": "shared",
        "comment_like_count": "liked",
    },
    "tieba": {"publish_time": "published_at", "user_nickname": "creator_name", "total_replay_num": "commented"},
    "bili": _VIDEO_NAMES
    | {
        "video_play_count": "viewed",
        "video_favorite_count": "saved",
        "video_share_count": "shared",
        "video_comment": "commented",
        "total_fans": "fans",
        "total_liked": "liked",
    },
    "ks": _VIDEO_NAMES | {"viewd_count": "viewed", "interaction": "works"},
    "zhihu": {
        "content_id": "post_id",
        "content_url": "url",
        "content_type": "kind",
        "created_time": "published_at",
        "publish_time": "published_at",
        "user_nickname": "creator_name",
        "voteup_count": "liked",
        "get_voteup_count": "liked",
    },
}
# A line is from the first platform of whose groups of fields it has a whole one. Three platforms have `note_id`.
_SIGNS = [
    (platform, frozenset(group.split()))
    for platform, groups in [
        ("dy", ["aweme_id", "videos_count"]),
        ("tieba", ["note_id tieba_name", "note_id total_replay_num", "fans registration_duration"]),
        ("wb", ["note_id create_date_time", "note_id comments_count", "note_id comment_like_count"]),
        ("xhs", ["note_id", "interaction tag_list"]),
        ("", ["post_id", "creator_id"]),
        ("zhihu", ["content_id", "get_voteup_count"]),
        ("bili", ["video_id video_play_count", "video_id like_count", "total_fans"]),
        ("ks", ["video_id viewd_count", "interaction gender last_modify_ts"]),
        ("wb", ["fans tag_list last_modify_ts"]),
    ]
    for group in groups
]
FIELDS = [
    *COMMON_NAMES,
    *(name for names in PLATFORM_NAMES.values() for name in names),
    *sorted(name for _platform, group in _SIGNS for name in group),
]


def platform_of(line: Mapping[str, Any]) -> str:
    """Infer the platform from a line's field names. One with our own names gives "", and fits any task."""
    for platform, group in _SIGNS:
        if line.keys() >= group:
            return platform
    if "video_id" in line:  # The comments of these two can have the same fields.
        return "bili" if str(line["video_id"]).isdigit() else "ks"
    return ""
