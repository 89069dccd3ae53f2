/* cli/survey_timeline.h: the timeline of a survey. Its step is known only after the last file, so each window is kept
 * until then as a point of about a kilobyte. */
#pragma once
#include "analysis/analysis.h"
#include "formats/batch.h"

/* Zeroed means empty. */
typedef struct {
    struct FwSurveyPoint *items;
    size_t count, capacity;
} FwSurveyPoints;

/* One point for the file, which @analysis is of; or, if its samples carry times, one for each slice of it. */
void fw_survey_points_make(FwSurveyPoints *points, const FwBatchFile *file, const FwReadOptions *read,
                           const FwAnalysis *analysis);
/* Leaves @from empty. */
void fw_survey_points_move(FwSurveyPoints *into, FwSurveyPoints *from);
void fw_survey_points_clear(FwSurveyPoints *points);

/* NULL unless the points span some time. */
json_t *fw_survey_timeline(FwSurveyPoints *points, const FwProfile *sum);
