CREATE TYPE visibility AS ENUM ('Public', 'Private');
CREATE TABLE site AS SELECT 1 AS id, 1 AS instance_id;
CREATE TABLE local_site AS SELECT 1 AS site_id;
CREATE TABLE person (id int PRIMARY KEY, instance_id int NOT NULL DEFAULT 2);
CREATE TABLE instance_actions (
  person_id int, instance_id int, received_ban_at timestamptz, ban_expires_at timestamptz,
  PRIMARY KEY (person_id, instance_id)
);
CREATE TABLE community (
  id int PRIMARY KEY, visibility visibility NOT NULL DEFAULT 'Public', local_removed bool NOT NULL DEFAULT false,
  removed bool NOT NULL DEFAULT false, deleted bool NOT NULL DEFAULT false
);
CREATE TABLE post (
  id int PRIMARY KEY, name varchar(200) NOT NULL DEFAULT 'A "title"', body text, creator_id int NOT NULL,
  community_id int NOT NULL, removed bool NOT NULL DEFAULT false, deleted bool NOT NULL DEFAULT false,
  published_at timestamptz NOT NULL DEFAULT now(), scheduled_publish_time_at timestamptz
);
CREATE TABLE comment (
  id int PRIMARY KEY, creator_id int NOT NULL, post_id int NOT NULL REFERENCES post ON DELETE CASCADE,
  content text NOT NULL DEFAULT E'Two\nlines', removed bool NOT NULL DEFAULT false,
  deleted bool NOT NULL DEFAULT false, published_at timestamptz NOT NULL DEFAULT now()
);
CREATE TABLE post_actions (
  read_at timestamptz, saved_at timestamptz, voted_at timestamptz, person_id int REFERENCES person ON DELETE CASCADE,
  post_id int REFERENCES post ON DELETE CASCADE, vote_is_upvote bool, PRIMARY KEY (person_id, post_id)
);
CREATE TABLE comment_actions (
  voted_at timestamptz, saved_at timestamptz, person_id int REFERENCES person ON DELETE CASCADE,
  comment_id int REFERENCES comment ON DELETE CASCADE, vote_is_upvote bool, PRIMARY KEY (person_id, comment_id)
);
INSERT INTO person SELECT generate_series(1, 80);
INSERT INTO community SELECT generate_series(1, 5);
