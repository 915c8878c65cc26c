"""MediaCrawler's files for platforms other than Xiaohongshu and Douyin. The values are made up."""

from datetime import UTC, datetime

import pytest

from monitor.models.content import CREATOR_METRICS, METRICS
from tests.monitor.conftest import add_task, read, write_lines
from tests.monitor.test_files import as_csv

pytestmark = pytest.mark.django_db

PUBLISHED = datetime(2026, 1, 2, 3, 4, tzinfo=UTC)
UNIX = int(PUBLISHED.timestamp())
WHO, PROFILE = {"user_id": "7", "nickname": "甲"}, {"user_id": "7", "gender": "女", "follows": 8, "fans": 9}
SAID = {"comment_id": "55", "content": "好", "sub_comment_count": "0"}
CHINA_TIME = {"create_time": UNIX + 8 * 3600, "create_date_time": "2026-01-02 11:04:00+08:00"}
TIEBA = {"note_id": "11", "publish_time": "2026-01-02 03:04", "user_nickname": "甲", "tieba_name": "吧"}
# A post, a comment and a profile, and then the counts that each must give.
FILES = {
    "weibo": (
        {"note_id": "11", "content": "题", "liked_count": "1", "comments_count": "2", "shared_count": "4"}
        | (CHINA_TIME | WHO),
        {"note_id": "11", "comment_like_count": "6", "parent_comment_id": "55", **SAID, **CHINA_TIME},
        PROFILE | {"tag_list": ""},
        [(1, 2, None, 4, None), 6, (9, None, None, 8)],
    ),
    "tieba": (
        TIEBA | {"title": "题", "total_replay_num": 2},
        TIEBA | SAID,
        PROFILE | {"registration_duration": "3年"},
        [(None, 2, None, None, None), None, (9, None, None, 8)],
    ),
    "bili": (
        {"video_id": "11", "title": "题", "create_time": UNIX, "liked_count": "1", "video_comment": "2", **WHO}
        | {"video_favorite_count": "3", "video_share_count": "4", "video_play_count": "5"},
        {"video_id": "11", "like_count": 6, "parent_comment_id": "0", **SAID},
        WHO | {"total_fans": 9, "total_liked": 10},
        [(1, 2, 3, 4, 5), 6, (9, 10, None, None)],
    ),
    "ks": (
        {"video_id": "3xa", "title": "题", "create_time": UNIX * 1000, "liked_count": "1", "viewd_count": "5", **WHO},
        {"video_id": "3xa", **SAID},
        PROFILE | {"interaction": 12},
        [(1, None, None, None, 5), None, (9, None, 12, 8)],
    ),
    "zhihu": (
        {"content_id": "11", "title": "题", "created_time": UNIX, "voteup_count": 1, "comment_count": 2}
        | {"user_nickname": "甲"},
        {"content_id": "11", "like_count": 6, **SAID},
        PROFILE | {"get_voteup_count": 10},
        [(1, 2, None, None, None), 6, (9, 10, None, 8)],
    ),
}


@pytest.mark.parametrize("write", [write_lines, as_csv])
@pytest.mark.parametrize("platform", FILES)
def test_each_platform_is_read_by_its_own_fields_and_by_no_other_task(tmp_path, platform, write):
    *lines, expected = FILES[platform]
    paths = [write(tmp_path / str(n), line | {"last_modify_ts": UNIX * 1000 + 999}) for n, line in enumerate(lines)]
    task, other = add_task(platform), add_task("xhs")

    assert read(task, *paths).status == "success"

    post, comment = task.posts.get(), task.comments.get()
    counts = [task.posts.values_list(*METRICS).get(), comment.liked]
    assert [*counts, task.creator_snapshots.values_list(*CREATOR_METRICS).get()] == expected
    assert (post.title, post.creator_name, post.published_at) == ("题", "甲", PUBLISHED)
    assert (comment.post_key, comment.content, comment.parent_key) == (post.key, "好", "")
    assert all("and the task watches xhs" in str(read(other, path).reason) for path in paths)
