CREATE TABLE users (id int PRIMARY KEY, suspended_till timestamp);
CREATE TABLE categories (id int PRIMARY KEY, slug text DEFAULT 'general', read_restricted bool NOT NULL DEFAULT false);
CREATE TABLE topics (
  id int PRIMARY KEY, title varchar NOT NULL DEFAULT 'A title', category_id int,
  archetype varchar NOT NULL DEFAULT 'regular', visible bool NOT NULL DEFAULT true, deleted_at timestamp
);
CREATE TABLE posts (
  id int PRIMARY KEY, user_id int, topic_id int NOT NULL, post_number int NOT NULL DEFAULT 1,
  raw text NOT NULL DEFAULT E'Hello,\nall', post_type int NOT NULL DEFAULT 1, hidden bool NOT NULL DEFAULT false,
  user_deleted bool NOT NULL DEFAULT false, created_at timestamp NOT NULL DEFAULT now(), deleted_at timestamp
);
CREATE TABLE post_actions (
  id serial PRIMARY KEY, post_id int NOT NULL, user_id int NOT NULL, post_action_type_id int NOT NULL,
  deleted_at timestamp, created_at timestamp NOT NULL DEFAULT now(), updated_at timestamp NOT NULL DEFAULT now(),
  related_post_id int, UNIQUE (post_id, user_id, post_action_type_id)
);
INSERT INTO users SELECT generate_series(1, 80);
INSERT INTO categories SELECT generate_series(1, 5);
