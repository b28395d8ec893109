// Finds the best documents for a query of a few terms.
#include <stdlib.h>
#include <string.h>

#include "service.h"

enum { kTerms = 4, kPostings = 6000, kDocuments = 1 << 14, kResults = 1500 };

struct Hit {
  uint32_t document;
  float score;
};

FRAME static uint32_t* ReadPostings(void) {
  uint32_t* documents = malloc(kPostings * sizeof *documents);
  for (int i = 0; i < kPostings; ++i) documents[i] = NextRandom() % kDocuments;
  return documents;
}

static inline float Saturate(float frequency) { return frequency * 2.2F / (frequency + 1.2F); }

FRAME static void ScoreTerm(const uint32_t* documents, float* scores) {
  for (int i = 0; i < kPostings; ++i)
    scores[documents[i]] += Saturate((float)(documents[i] % 7) + scores[documents[i]]);
}

// Keeps the hits in order, and returns how many there now are.
FRAME static int InsertHit(struct Hit* hits, int count, struct Hit hit) {
  int low = 0;
  for (int high = count; low < high;) {
    const int middle = (low + high) / 2;
    hits[middle].score < hit.score ? (high = middle) : (low = middle + 1);
  }
  memmove(hits + low + 1, hits + low, (count - low) * sizeof hit);
  hits[low] = hit;
  return count < kResults ? count + 1 : count;
}

FRAME static int RankDocuments(const float* scores, struct Hit* hits) {
  int count = 0;
  for (uint32_t document = 0; document < kDocuments; ++document) {
    if (scores[document] > 4)
      count = InsertHit(hits, count, (struct Hit){document, scores[document]});
  }
  return count;
}

FRAME void HandleRequest(void) {
  float* scores = calloc(kDocuments, sizeof *scores);
  struct Hit* hits = malloc((kResults + 1) * sizeof *hits);
  for (int term = 0; term < kTerms; ++term) {
    uint32_t* documents = ReadPostings();
    ScoreTerm(documents, scores);
    free(documents);
  }
  SendResponse(hits, RankDocuments(scores, hits) * sizeof *hits);
  free(hits);
  free(scores);
}
