/* collector/store/lexicon.h: the names that stored profiles share.
 *
 * A fleet's stacks hardly repeat, but its names and its caller-callee pairs do. A *book* numbers both, in order of
 * first sight, and grows only by appending pages, which all collectors share through the database. A stored tree
 * then says no more than "the second callee of this frame". When a book is full a new one starts, and an old one is
 * deleted once nothing refers to it.
 *
 * In memory, a *word* numbers a name across all the books loaded. A lexicon only grows, so the store replaces it when
 * it gets large, and its users count references. Every call is thread-safe. */
#pragma once

#include "collector/store/sql.h"
#include "collector/store/stacks.h"

#include <pthread.h>

/* Stored by number. Below FW_WORD_FUNCTION, a tag is a frame's type, and the text is its name, with a NUL and the
 * location after it if there is one. */
enum {
    FW_WORD_FUNCTION = 32, /* plus twice its class, plus 1 for a marker */
    FW_WORD_CLASS = 64,
    FW_WORD_AREA,
    FW_WORD_RULE,
};

typedef struct {
    uint32_t word;
    uint32_t function; /* a frame's function, as an entry */
    uint32_t n_callees;
    uint32_t *callees; /* entries, by rank */
} FwBookEntry;

typedef struct FwBook {
    int64_t number, n_pages;
    FwBookEntry *entries; /* entry 0 is the root */
    size_t count, capacity;
    uint32_t *entry_of; /* by word; 0 if absent */
    size_t n_entry_of;
    FwInterner far_calls; /* the calls whose rank is too high to find by scanning */
    uint32_t *far_ranks;
    size_t far_ranks_capacity;
    size_t bytes;
    struct FwBook *next;
} FwBook;

typedef struct {
    pthread_rwlock_t lock; /* over the rest; never held across a database call */
    FwInterner words;
    FwBook *books; /* newest first */
    size_t max_book_bytes;
    uint32_t trimmed; /* the word of FW_STORE_TRIMMED_FRAME */
    int references;
} FwLexicon;

#define FW_BOOK_MAX_BYTES (24U << 20)

FwLexicon *fw_lexicon_new(size_t max_book_bytes);
FwLexicon *fw_lexicon_ref(FwLexicon *lexicon);
void fw_lexicon_unref(FwLexicon *lexicon);
FW_DEFINE_FREEP(FwLexicon, fw_lexicon_unref)
/* Roughly, the memory that it holds. */
size_t fw_lexicon_bytes(FwLexicon *lexicon);

uint32_t fw_lexicon_add(FwLexicon *lexicon, const char *text, size_t size, uint32_t tag);
/* By frame of @profile, its word. The caller frees them. */
uint32_t *fw_lexicon_add_frames(FwLexicon *lexicon, const FwProfile *profile);
/* FW_NONE if absent. */
uint32_t fw_lexicon_find(FwLexicon *lexicon, const char *text, uint32_t tag);
/* Its text lasts as long as the lexicon. */
FwInterned fw_lexicon_word(FwLexicon *lexicon, uint32_t word);

/* Reads the pages of a book that are not yet in memory. */
void fw_lexicon_load(FwLexicon *lexicon, FwSql *sql, int64_t book);

/* New rows may refer only to this many of the newest books, so that older ones can be deleted safely. */
#define FW_BOOKS_IN_USE 2

/* 0 if there is none. */
int64_t fw_books_newest(FwSql *sql);
/* May a new row refer to @book? If it is not the newest, this also loads that, for the next time. */
bool fw_lexicon_may_write(FwLexicon *lexicon, FwSql *sql, int64_t book, int64_t newest);

/* What is about to be stored. */
typedef struct {
    const FwStacks *tree;
    const uint32_t *words; /* besides the tree's */
    size_t n_words;
} FwVocabulary;

/* Gives a book that has all the words and most of the calls, after committing a page if need be. The caller must not
 * be in a transaction. */
int fw_lexicon_cover(FwLexicon *lexicon, FwDatabase *database, const FwVocabulary *needed, int64_t *book, FwError *err);

/* These need the lock held for reading. */

/* NULL if it is not loaded. */
const FwBook *fw_lexicon_book(const FwLexicon *lexicon, int64_t number);
/* FW_NONE if the book lacks that call. */
uint32_t fw_book_rank(const FwBook *book, uint32_t caller, uint32_t callee);

static inline uint32_t fw_book_entry(const FwBook *book, uint32_t word) {
    return word < book->n_entry_of ? book->entry_of[word] : 0;
}
